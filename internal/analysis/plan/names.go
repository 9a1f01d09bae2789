package plan

import (
	"strings"
	"sync"
)

// Kind is what an operator does.
type Kind uint8

// The kinds of operator.
const (
	Unknown     Kind = iota
	Scan             // see [Operator.Scan]
	Join             // see [Operator.Join]
	Shuffle          // see [Operator.Exchange]
	Broadcast        // see [Operator.Exchange]
	Write            // see [Operator.Write]
	FileWriter       // the part of a Write that runs in tasks
	ShuffleRead      // reads, coalesces or splits the partitions of a Shuffle
	Aggregate
	Sort
	Project
	Filter
	Window
	Limit
	Union
	Coalesce
	Sample
	Expand // makes several rows of each
	Python // sends rows to a Python worker
	Object // runs the functions of a typed Dataset
	State  // keeps a stream's state
	Subquery
	Command
	Conversion // between rows and columns, or between sizes of batch
	Wrapper    // does no work of its own
	Codegen    // a cluster of operators that were compiled together
)

// sparkOperators lists the names in Spark's plans, and those of Delta Lake's writes.
var sparkOperators = map[Kind]string{
	Scan: `Scan FileScan BatchScan MicroBatchScan ContinuousScan ScanV2 DataSourceV2Scan HiveTableScan InMemoryTableScan
		LocalTableScan Range EmptyRelation OneRowRelation`,
	Join:      `BroadcastHashJoin ShuffledHashJoin SortMergeJoin BroadcastNestedLoopJoin CartesianProduct StreamingSymmetricHashJoin`,
	Shuffle:   `Exchange`,
	Broadcast: `BroadcastExchange`,
	Write: `InsertIntoHadoopFsRelationCommand InsertIntoHiveTable InsertIntoHiveDirCommand InsertIntoDataSourceCommand
		InsertIntoDataSourceDirCommand SaveIntoDataSourceCommand CreateDataSourceTableAsSelectCommand CreateHiveTableAsSelectCommand
		OptimizedCreateHiveTableAsSelectCommand AppendData OverwriteByExpression OverwritePartitionsDynamic ReplaceData WriteDelta
		WriteToDataSourceV2 CreateTableAsSelect ReplaceTableAsSelect AtomicCreateTableAsSelect AtomicReplaceTableAsSelect
		AppendDataExecV1 OverwriteByExpressionExecV1 WriteIntoDeltaCommand`,
	FileWriter:  `WriteFiles`,
	ShuffleRead: `AQEShuffleRead CustomShuffleReader`,
	Aggregate:   `HashAggregate ObjectHashAggregate SortAggregate`,
	Sort:        `Sort TakeOrderedAndProject`,
	Project:     `Project`,
	Filter:      `Filter`,
	Window:      `Window WindowGroupLimit`,
	Limit:       `CollectLimit CollectTail GlobalLimit LocalLimit`,
	Union:       `Union`,
	Coalesce:    `Coalesce`,
	Sample:      `Sample`,
	Expand:      `Expand Generate`,
	Python: `BatchEvalPython ArrowEvalPython BatchEvalPythonUDTF ArrowEvalPythonUDTF MapInPandas MapInArrow PythonMapInArrow
		FlatMapGroupsInPandas FlatMapGroupsInArrow FlatMapCoGroupsInPandas AggregateInPandas WindowInPandas`,
	Object:     `DeserializeToObject SerializeFromObject MapPartitions MapElements MapGroups AppendColumns CoGroup`,
	State:      `StateStoreRestore StateStoreSave EventTimeWatermark StreamingDeduplicate FlatMapGroupsWithState TransformWithState`,
	Subquery:   `Subquery SubqueryBroadcast SubqueryAdaptiveBroadcast ReusedSubquery`,
	Command:    `CommandResult CacheTable UncacheTable ShowTables ShowNamespaces CreateTable DropTable SetCatalogAndNamespace`,
	Conversion: `ColumnarToRow RowToColumnar`,
	Wrapper: `AdaptiveSparkPlan InputAdapter ReusedExchange ShuffleQueryStage BroadcastQueryStage TableCacheQueryStage
		ResultQueryStage CollectMetrics`,
	Codegen: `WholeStageCodegen`,
}

// Engine is what runs an operator.
type Engine string

// The engines.
const (
	Spark  Engine = "Spark"
	Photon Engine = "Photon"
	RAPIDS Engine = "RAPIDS"
	Comet  Engine = "Comet"
	Gluten Engine = "Gluten"
)

// nativeEngines says how each engine names its operators: most are Spark's names with a prefix or a suffix.
// To add an engine, add a row.
var nativeEngines = []struct {
	engine             Engine
	prefixes, suffixes []string
	renamed            map[string]string // from a name without those to Spark's nearest operator
}{
	{Photon, []string{"Photon"}, nil, map[string]string{
		"Agg": "HashAggregate", "GroupingAgg": "HashAggregate", "TopK": "TakeOrderedAndProject",
		"ShuffleExchangeSink": "Exchange", "ShuffleExchangeSource": "AQEShuffleRead", "ShuffleMapStage": "ShuffleQueryStage",
		"ResultStage": "ResultQueryStage", "Adapter": "InputAdapter",
	}},
	{RAPIDS, []string{"Gpu"}, nil, map[string]string{
		"FileGpuScan": "Scan", "ColumnarExchange": "Exchange", "TopN": "TakeOrderedAndProject", "RunningWindow": "Window",
		"ShuffledSymmetricHashJoin": "ShuffledHashJoin", "ShuffledAsymmetricHashJoin": "ShuffledHashJoin",
		"CoalesceBatches": "RowToColumnar", "ShuffleCoalesce": "AQEShuffleRead",
	}},
	{Comet, []string{"Comet"}, nil, map[string]string{
		"NativeScan": "Scan", "HashJoin": "ShuffledHashJoin", "ColumnarExchange": "Exchange",
		"SparkRowToColumnar": "RowToColumnar", "SparkColumnarToColumnar": "RowToColumnar",
	}},
	{Gluten, []string{"Velox", "CHNative", "Gluten", "Columnar", "Native", "RowToVelox"}, []string{"Transformer"}, map[string]string{
		"FileSourceScan": "Scan", "ExchangeAdaptor": "Exchange", "InputIterator": "InputAdapter",
		"FlushableHashAggregate": "HashAggregate", "RegularHashAggregate": "HashAggregate",
		"Columnar": "RowToColumnar", "AppendBatches": "RowToColumnar", "ResizeBatches": "RowToColumnar",
	}},
}

// kindsByPart classifies a name that is in neither table, such as a vendor's own join. The first match counts.
var kindsByPart = []struct {
	part string
	kind Kind
}{
	{"Join", Join}, {"Scan", Scan}, {"BroadcastExchange", Broadcast}, {"Exchange", Shuffle}, {"ShuffleRead", ShuffleRead},
	{"WriteFiles", FileWriter}, {"Write", Write}, {"Aggregate", Aggregate}, {"Python", Python}, {"Pandas", Python},
	{"Columnar", Conversion}, {"QueryStage", Wrapper}, {"Subquery", Subquery}, {"Command", Command},
}

// kindsByName is sparkOperators the other way round. It is built on first use, to keep it out of every command's start.
var kindsByName = sync.OnceValue(func() map[string]Kind {
	kinds := map[string]Kind{}
	for kind, names := range sparkOperators {
		for name := range strings.FieldsSeq(names) {
			kinds[name] = kind
		}
	}
	return kinds
})

type identity struct {
	kind      Kind
	engine    Engine
	sparkName string
}

// identify looks up an operator's name:
//
//  1. Keep its first word, after any "Execute": a name may go on with a table, a number or "(skew=true)".
//  2. If that is not Spark's, translate it from a native engine's.
//  3. If it is still unknown, go by a part of it.
func identify(fullName string) identity {
	name, isCommand := strings.CutPrefix(fullName, "Execute ")
	name, _ = cutWord(name)
	if kind, ok := kindsByName()[name]; ok {
		return identity{kind, Spark, name}
	}
	engine, name := translate(name)
	if kind, ok := kindsByName()[name]; ok {
		return identity{kind, engine, name}
	}
	for _, guess := range kindsByPart {
		if strings.Contains(name, guess.part) {
			return identity{guess.kind, engine, name}
		}
	}
	if isCommand {
		return identity{Command, engine, name}
	}
	return identity{Unknown, engine, name}
}

// translate returns the engine that a name belongs to, and Spark's name for the operator.
func translate(name string) (Engine, string) {
	for _, e := range nativeEngines {
		bare := name
		for _, prefix := range e.prefixes {
			if rest, ok := strings.CutPrefix(name, prefix); ok {
				bare = rest
			}
		}
		for _, suffix := range e.suffixes {
			bare = strings.TrimSuffix(bare, suffix)
		}
		if bare == name {
			continue
		}
		bare = strings.TrimSuffix(bare, "Exec")
		if renamed, ok := e.renamed[bare]; ok {
			return e.engine, renamed
		}
		return e.engine, bare
	}
	return Spark, name
}
