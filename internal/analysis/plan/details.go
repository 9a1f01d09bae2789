package plan

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/sparklog/sparklog/events"
)

// ScanInfo is what a [Scan] reads. Spark cuts long values short, and then the last item of a list ends in "...".
type ScanInfo struct {
	Format string   // "parquet", "hive" or "jdbc", say; where there is no stored data, the operator: "Range", "ExistingRDD"
	Table  string   // empty if it reads by path
	Paths  []string // of the table, or of those of its partitions that are read

	PartitionFilters []string          // choose directories
	PushedFilters    []string          // are passed to the source
	DataFilters      []string          // are on other columns than those of partitions
	Partitions       events.Opt[int64] // how many of the table's were read
}

// Scan parses an operator of kind [Scan].
func (o Operator) Scan() ScanInfo {
	s := ScanInfo{
		Format:           strings.ToLower(o.field("Format")),
		Paths:            list(o.field("Location")),
		PartitionFilters: list(o.field("PartitionFilters")),
		PushedFilters:    list(o.field("PushedFilters")),
		DataFilters:      list(o.field("DataFilters")),
		Partitions:       o.Total(PartitionsRead),
	}
	_, rest := cutWord(o.Name())
	source, rest := cutWord(strings.TrimSpace(rest))
	switch name := o.SparkName(); {
	case name == "BatchScan" || name == "MicroBatchScan": // BatchScan db.orders
		s.Format = cmp.Or(s.Format, name)
		if s.Paths == nil { // for files, Spark puts the format where the table would be
			s.Table = source
		}
	case source == "JDBCRelation": // Scan JDBCRelation(orders) [numPartitions=1]
		s.Format, s.Table = "jdbc", strings.Join(split(strings.TrimPrefix(rest, "(")), ", ")
	case source == "In-memory": // Scan In-memory table orders
		s.Format, s.Table = "InMemoryTableScan", strings.TrimPrefix(rest, " table ")
	case s.Format != "" || source == "hive": // Scan parquet db.orders
		s.Format = cmp.Or(s.Format, source)
		s.Table, _ = cutWord(strings.TrimSpace(rest))
	default:
		s.Format = cmp.Or(source, name)
	}
	s.Table = strings.ReplaceAll(s.Table, "`", "")
	return s
}

// Columns returns the columns that a leaf of the plan puts out, if its description lists them.
func (o Operator) Columns() []string { return list(o.Description()) }

// JoinInfo is how a [Join] matches rows.
type JoinInfo struct {
	Strategy            string   // Spark's name for the operator, such as "SortMergeJoin"
	Type                string   // "Inner", "LeftOuter" and so on
	LeftKeys, RightKeys []string // none for a nested loop or a cartesian product
	Skewed              bool     // adaptive execution split its largest partitions
}

var joinTypes = []string{"Inner", "Cross", "LeftOuter", "RightOuter", "FullOuter", "LeftSemi", "LeftAnti", "LeftSingle", "ExistenceJoin"}

// Join parses an operator of kind [Join], such as "SortMergeJoin [a#1], [b#2], Inner".
func (o Operator) Join() JoinInfo {
	j := JoinInfo{Strategy: o.SparkName(), Skewed: strings.Contains(o.Name(), "skew=true")}
	arguments := o.arguments()
	lists := slices.DeleteFunc(slices.Clone(arguments), func(argument string) bool { return !strings.HasPrefix(argument, "[") })
	if len(lists) >= 2 {
		j.LeftKeys, j.RightKeys = list(lists[0]), list(lists[1])
	}
	if j.Strategy == "CartesianProduct" {
		j.Type = "Cross"
	}
	for _, argument := range arguments {
		if word, _ := cutWord(argument); slices.Contains(joinTypes, word) {
			j.Type = word
			break
		}
	}
	return j
}

// Partitioning is how an exchange distributes rows.
type Partitioning string

// The partitionings.
const (
	ByHash          Partitioning = "hash"
	ByRange         Partitioning = "range"
	RoundRobin      Partitioning = "roundrobin"
	SinglePartition Partitioning = "single"
	ToAll           Partitioning = "broadcast"
)

// ExchangeInfo is how a [Shuffle] or a [Broadcast] distributes rows.
type ExchangeInfo struct {
	Partitioning Partitioning // empty if it is not known
	Keys         []string
	Partitions   int    // as planned, before adaptive execution coalesces them; 0 if it is not known
	Origin       string // why there is a shuffle, from Spark 3.1: "ENSURE_REQUIREMENTS", "REPARTITION_BY_NUM" and so on
}

// Exchange parses an operator of kind [Shuffle] or [Broadcast], such as "Exchange hashpartitioning(a#1, 200), ENSURE_REQUIREMENTS".
func (o Operator) Exchange() (e ExchangeInfo) {
	if o.Kind() == Broadcast {
		return ExchangeInfo{Partitioning: ToAll}
	}
	for _, argument := range o.arguments() {
		word, rest := cutWord(argument)
		if strings.Contains(word, "_") && word == strings.ToUpper(word) {
			e.Origin = word
		}
		for _, p := range []Partitioning{ByHash, ByRange, RoundRobin, SinglePartition} {
			if strings.Contains(strings.ToLower(word), string(p)+"partition") { // RAPIDS writes gpuhashpartitioning
				e.Partitioning = p
				e.Keys, e.Partitions = keysAndCount(rest)
			}
		}
	}
	if e.Partitioning == SinglePartition {
		e.Partitions = 1
	}
	return e
}

// keysAndCount parses "(a#1, b#2, 200)".
func keysAndCount(text string) (keys []string, count int) {
	items := split(strings.TrimPrefix(WithoutIDs(text), "("))
	if len(items) == 0 {
		return nil, 0
	}
	count, err := strconv.Atoi(items[len(items)-1])
	if err != nil {
		return items, 0
	}
	return append(keys, items[:len(items)-1]...), count
}

// WriteInfo is where a [Write] puts rows. Table and Path are both empty if the plan names neither, as for most streaming sinks.
type WriteInfo struct {
	Table, Path string
	Mode        string // "Append", "Overwrite", "ErrorIfExists" or "Ignore", if the plan says
}

var saveModes = []string{"Append", "Overwrite", "ErrorIfExists", "Ignore"}

// Write parses an operator of kind [Write]. Each command has its own arguments, so they are recognized by their form.
func (o Operator) Write() (w WriteInfo) {
	for i, argument := range o.arguments() {
		_, table, namesTable := strings.Cut(argument, "(table=") // IcebergWrite(table=db.orders, format=PARQUET)
		switch {
		case i == 0 && isPath(argument):
			w.Path = argument
		case slices.Contains(saveModes, argument):
			w.Mode = argument
		case w.Table != "":
		case namesTable:
			w.Table, _, _ = strings.Cut(strings.TrimSuffix(table, ")"), ",")
		case isTable(argument):
			w.Table = strings.ReplaceAll(argument, "`", "")
		}
	}
	return w
}

func isPath(argument string) bool {
	word, _ := cutWord(argument)
	return strings.HasPrefix(word, "/") || strings.Contains(word, ":/")
}

// isTable recognizes `db`.`orders` and db.orders, but not a Java class or object, such as org.apache.Catalog@4a02.
func isTable(argument string) bool {
	if strings.HasPrefix(argument, "`") {
		return strings.HasSuffix(argument, "`")
	}
	dots := strings.Count(argument, ".")
	return 1 <= dots && dots <= 2 && !strings.ContainsAny(argument, " @$([/=")
}
