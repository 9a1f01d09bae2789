package events

// ExecutorExcluded says that an executor gets no more tasks.
type ExecutorExcluded struct {
	Time         int64  `json:"time"`
	ExecutorID   string `json:"executorId" spark:"required"`
	TaskFailures int    `json:"taskFailures"`
}

func (*ExecutorExcluded) EventName() string {
	return "org.apache.spark.scheduler.SparkListenerExecutorExcluded"
}

// ExecutorExcludedForStage says that an executor gets no more tasks of one stage.
type ExecutorExcludedForStage struct {
	Time           int64  `json:"time"`
	ExecutorID     string `json:"executorId" spark:"required"`
	TaskFailures   int    `json:"taskFailures"`
	StageID        int    `json:"stageId"`
	StageAttemptID int    `json:"stageAttemptId"`
}

func (*ExecutorExcludedForStage) EventName() string {
	return "org.apache.spark.scheduler.SparkListenerExecutorExcludedForStage"
}

// ExecutorUnexcluded says that an executor gets tasks again.
type ExecutorUnexcluded struct {
	Time       int64  `json:"time"`
	ExecutorID string `json:"executorId" spark:"required"`
}

func (*ExecutorUnexcluded) EventName() string {
	return "org.apache.spark.scheduler.SparkListenerExecutorUnexcluded"
}

// NodeExcluded says that the executors of a host get no more tasks.
type NodeExcluded struct {
	Time             int64  `json:"time"`
	Host             string `json:"hostId" spark:"required"`
	ExecutorFailures int    `json:"executorFailures"`
}

func (*NodeExcluded) EventName() string {
	return "org.apache.spark.scheduler.SparkListenerNodeExcluded"
}

// NodeExcludedForStage says that the executors of a host get no more tasks of one stage.
type NodeExcludedForStage struct {
	Time             int64  `json:"time"`
	Host             string `json:"hostId" spark:"required"`
	ExecutorFailures int    `json:"executorFailures"`
	StageID          int    `json:"stageId"`
	StageAttemptID   int    `json:"stageAttemptId"`
}

func (*NodeExcludedForStage) EventName() string {
	return "org.apache.spark.scheduler.SparkListenerNodeExcludedForStage"
}

// NodeUnexcluded says that the executors of a host get tasks again.
type NodeUnexcluded struct {
	Time int64  `json:"time"`
	Host string `json:"hostId" spark:"required"`
}

func (*NodeUnexcluded) EventName() string {
	return "org.apache.spark.scheduler.SparkListenerNodeUnexcluded"
}

// ExecutorBlacklisted is the name of [ExecutorExcluded] before Spark 3.1.
type ExecutorBlacklisted ExecutorExcluded

func (*ExecutorBlacklisted) EventName() string {
	return "org.apache.spark.scheduler.SparkListenerExecutorBlacklisted"
}

// ExecutorBlacklistedForStage is the name of [ExecutorExcludedForStage] before Spark 3.1.
type ExecutorBlacklistedForStage ExecutorExcludedForStage

func (*ExecutorBlacklistedForStage) EventName() string {
	return "org.apache.spark.scheduler.SparkListenerExecutorBlacklistedForStage"
}

// ExecutorUnblacklisted is the name of [ExecutorUnexcluded] before Spark 3.1.
type ExecutorUnblacklisted ExecutorUnexcluded

func (*ExecutorUnblacklisted) EventName() string {
	return "org.apache.spark.scheduler.SparkListenerExecutorUnblacklisted"
}

// NodeBlacklisted is the name of [NodeExcluded] before Spark 3.1.
type NodeBlacklisted NodeExcluded

func (*NodeBlacklisted) EventName() string {
	return "org.apache.spark.scheduler.SparkListenerNodeBlacklisted"
}

// NodeBlacklistedForStage is the name of [NodeExcludedForStage] before Spark 3.1.
type NodeBlacklistedForStage NodeExcludedForStage

func (*NodeBlacklistedForStage) EventName() string {
	return "org.apache.spark.scheduler.SparkListenerNodeBlacklistedForStage"
}

// NodeUnblacklisted is the name of [NodeUnexcluded] before Spark 3.1.
type NodeUnblacklisted NodeUnexcluded

func (*NodeUnblacklisted) EventName() string {
	return "org.apache.spark.scheduler.SparkListenerNodeUnblacklisted"
}
