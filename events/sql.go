package events

// SQLExecutionStart announces a query and its first plan.
type SQLExecutionStart struct {
	ExecutionID     int64       `json:"executionId" spark:"required"`
	RootExecutionID Opt[int64]  `json:"rootExecutionId"`
	Description     string      `json:"description"`
	Details         string      `json:"details"`
	PlanText        Text        `json:"physicalPlanDescription"`
	Plan            PlanNode    `json:"sparkPlanInfo" spark:"required"`
	Time            int64       `json:"time"`
	ModifiedConfigs Properties  `json:"modifiedConfigs"`
	JobTags         []string    `json:"jobTags"`
	JobGroupID      Opt[string] `json:"jobGroupId"`
}

func (*SQLExecutionStart) EventName() string {
	return "org.apache.spark.sql.execution.ui.SparkListenerSQLExecutionStart"
}

// SQLExecutionEnd ends a query. An empty ErrorMessage means success;
// Spark gives none at all before 3.4.
type SQLExecutionEnd struct {
	ExecutionID  int64       `json:"executionId" spark:"required"`
	Time         int64       `json:"time"`
	ErrorMessage Opt[string] `json:"errorMessage"`
}

func (*SQLExecutionEnd) EventName() string {
	return "org.apache.spark.sql.execution.ui.SparkListenerSQLExecutionEnd"
}

// SQLAdaptiveExecutionUpdate replaces a running query's plan.
type SQLAdaptiveExecutionUpdate struct {
	ExecutionID int64    `json:"executionId" spark:"required"`
	PlanText    Text     `json:"physicalPlanDescription"`
	Plan        PlanNode `json:"sparkPlanInfo" spark:"required"`
}

func (*SQLAdaptiveExecutionUpdate) EventName() string {
	return "org.apache.spark.sql.execution.ui.SparkListenerSQLAdaptiveExecutionUpdate"
}

// SQLAdaptiveSQLMetricUpdates adds metrics to a running query.
type SQLAdaptiveSQLMetricUpdates struct {
	ExecutionID int64        `json:"executionId" spark:"required"`
	Metrics     []PlanMetric `json:"sqlPlanMetrics"`
}

func (*SQLAdaptiveSQLMetricUpdates) EventName() string {
	return "org.apache.spark.sql.execution.ui.SparkListenerSQLAdaptiveSQLMetricUpdates"
}

// DriverAccumUpdates gives the values of a query's metrics that the driver measures.
type DriverAccumUpdates struct {
	ExecutionID int64         `json:"executionId" spark:"required"`
	Updates     []AccumUpdate `json:"accumUpdates"`
}

func (*DriverAccumUpdates) EventName() string {
	return "org.apache.spark.sql.execution.ui.SparkListenerDriverAccumUpdates"
}

// PlanNode is an operator of a physical plan, with those that feed it.
type PlanNode struct {
	Name         string       `json:"nodeName"`
	SimpleString string       `json:"simpleString"`
	Children     []PlanNode   `json:"children"`
	Metadata     Properties   `json:"metadata"`
	Metrics      []PlanMetric `json:"metrics"`
}

// PlanMetric ties one of an operator's metrics to the accumulator that counts it.
type PlanMetric struct {
	Name          string `json:"name"`
	AccumulatorID int64  `json:"accumulatorId"`
	Type          string `json:"metricType"` // sum, size, timing, nsTiming or average
}
