"""Spark applications with one planted fault each. Run them with ./record.

Each function runs twice: as NAME with the fault, and as NAME-mended without it.
Most of their work is sleep, so that the logs come out alike on any machine.
"""
import glob
import os
import shutil
import signal
import sys
import time

from pyspark import StorageLevel, TaskContext
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

WORKLOADS = {}
CLUSTER = {"spark.master": "local-cluster[2,1,1024]", "spark.executor.memory": "1g",
           "spark.scheduler.minRegisteredResourcesRatio": "1", "spark.cores.max": "2",
           "spark.scheduler.maxRegisteredResourcesWaitingTime": "300s"}
PEAKS = {"spark.executor.metrics.pollingInterval": "50ms", "spark.eventLog.logStageExecutorMetrics": "true"}


def workload(name, both=None, faulty=None, mended=None):
    def register(run):
        WORKLOADS[name] = run, True, {**(both or {}), **(faulty or {})}
        WORKLOADS[name + "-mended"] = run, False, {**(both or {}), **(mended or {})}
        return run
    return register


def pause(spark, tasks, seconds):
    """Runs tasks that each take seconds(their TaskContext)."""
    def task(_):
        time.sleep(seconds(TaskContext.get()))
    spark.sparkContext.parallelize(range(tasks), tasks).foreach(task)


def consume(frame):
    frame.write.format("noop").mode("overwrite").save()


@workload("skew")
def skew(spark, fault):
    rows = spark.sparkContext.parallelize(range(16000), 2)
    keyed = rows.map(lambda n: (0 if fault and n % 10 < 8 else n, "order %d" % n))

    def process(orders):
        time.sleep(sum(1 for _ in orders) / 1000)
    keyed.partitionBy(16).foreachPartition(process)


@workload("straggler")
def straggler(spark, fault):
    pause(spark, 16, lambda task: 14 if fault and task.partitionId() == 13 else 0.6)


@workload("slow-host", both=CLUSTER)
def slow_host(spark, fault):
    pause(spark, 2, lambda _: 0.1)
    # An executor's working directory is named after its id.
    pause(spark, 48, lambda _: 3 if fault and os.path.basename(os.getcwd()) == "1" else 0.5)


@workload("spill", both={"spark.sql.adaptive.enabled": "false"},
          faulty={"spark.memory.fraction": "0.01"})
def spill(spark, fault):
    rows = spark.range(0, 3000000, 1, 4).select(F.rand(1).alias("key"), F.sha2(F.col("id").cast("string"), 256).alias("note"))
    consume(rows.sortWithinPartitions("key"))


GC = {"spark.master": "local-cluster[1,2,1024]", "spark.executor.memory": "1g"}


@workload("gc", both=GC)
def gc(spark, fault):
    """A library that calls System.gc() for each batch of rows."""
    call = "java_method('java.lang.System', '%s')" % ("gc" if fault else "nanoTime")
    consume(spark.range(0, 160, 1, 8).selectExpr(call, "java_method('java.lang.Thread', 'sleep', 100L)"))


@workload("huge-partition", both={"spark.master": "local[1]", "spark.shuffle.compress": "false"})
def huge_partition(spark, fault):
    rows = spark.range(0, 120000, 1, 4).select(F.concat("id", F.lit("x" * 10000)).alias("text"), "id")
    digests = [F.sha2(F.concat("text", F.lit(salt)), 512) for salt in "abcde"]
    consume(rows.repartition(1 if fault else 12, "id").select(*digests))


@workload("tiny-tasks", both={"spark.eventLog.includeTaskMetricsAccumulators": "false"})
def tiny_tasks(spark, fault):
    spark.sparkContext._jsc.parallelize(list(range(2000)), 2000 if fault else 4).count()


@workload("few-tasks", both={"spark.master": "local[8]"})
def few_tasks(spark, fault):
    tasks = 1 if fault else 16
    pause(spark, tasks, lambda _: 16 / tasks)


@workload("idle-executors", both={"spark.master": "local[8]"})
def idle_executors(spark, fault):
    pause(spark, 16, lambda _: 1.5)
    time.sleep(25 if fault else 0)  # work on the driver alone
    pause(spark, 16, lambda _: 1.5)


@workload("memory-near-limit", both={**PEAKS, "spark.master": "local-cluster[1,2,1024]", "spark.memory.fraction": "0.95"},
          faulty={"spark.executor.memory": "600m", "spark.testing.reservedMemory": "70000000"}, mended={"spark.executor.memory": "1g"})
def memory_near_limit(spark, fault):
    rows = spark.range(0, 46000, 1, 16).select(F.concat("id", F.lit("x" * 10000)).alias("text"))
    spark.conf.set("spark.sql.inMemoryColumnarStorage.compressed", "false")
    spark.conf.set("spark.sql.inMemoryColumnarStorage.batchSize", "20")
    rows.persist(StorageLevel.MEMORY_AND_DISK_DESER)
    consume(rows)
    pause(spark, 8, lambda _: 10)


@workload("memory-unused", both={**PEAKS, "spark.master": "local-cluster[1,2,16384]"},
          faulty={"spark.executor.memory": "16g"}, mended={"spark.executor.memory": "1g"})
def memory_unused(spark, fault):
    pause(spark, 8, lambda _: 5)


@workload("executors-lost", both=CLUSTER)
def executors_lost(spark, fault):
    def seconds(task):
        if fault and task.partitionId() == 2 and task.attemptNumber() == 0:
            time.sleep(6)
            with open("/proc/%d/stat" % os.getppid()) as daemon:  # whose parent is this task's executor
                os.kill(int(daemon.read().rsplit(")", 1)[1].split()[1]), signal.SIGKILL)
        return 7
    pause(spark, 6, seconds)


@workload("retries")
def retries(spark, fault):
    def seconds(task):
        if fault and task.partitionId() % 2 == 0 and task.attemptNumber() == 0:
            time.sleep(2)
            raise TimeoutError("no answer from the price service for batch %d" % task.partitionId())
        return 2
    pause(spark, 8, seconds)


@workload("fetch-failures")
def fetch_failures(spark, fault):
    def slowly(n):
        time.sleep(2)
        return n, n
    grouped = spark.sparkContext.parallelize(range(6), 6).map(slowly).groupByKey(2)
    grouped.count()
    if fault:
        for path in glob.glob("scratch/blockmgr-*/*/shuffle_*"):
            os.remove(path)
    grouped.count()


@workload("small-files-read")
def small_files_read(spark, fault):
    consume(spark.read.schema("id long").parquet("many" if fault else "few"))


@workload("small-files-written")
def small_files_written(spark, fault):
    rows = spark.range(0, 400000, 1, 2)
    rows.write.mode("overwrite").option("maxRecordsPerFile", 1000 if fault else 0).parquet("written")


@workload("large-broadcast")
def large_broadcast(spark, fault):
    products = spark.range(0, 110000, 1, 4).select("id", F.rpad(F.col("id").cast("string"), 10000, "x").alias("text"))
    if not fault:
        products = products.select("id", F.substring("text", 0, 10).alias("text"))
    consume(spark.range(0, 1000, 1, 2).join(F.broadcast(products), "id"))


@workload("join-explosion")
def join_explosion(spark, fault):
    keys = 4 if fault else 20000
    left = spark.range(0, 20000, 1, 4).select((F.col("id") % keys).alias("key"), F.col("id").alias("a"))
    right = spark.range(0, 20000, 1, 2).select((F.col("id") % keys).alias("key"), F.col("id").alias("b"))
    left.join(F.broadcast(right), "key").select(F.max(F.xxhash64(F.concat("a", "b")))).collect()


@workload("streaming-behind")
def streaming_behind(spark, fault):
    rows = spark.readStream.format("rate").option("rowsPerSecond", 10).option("numPartitions", 2).load()
    work = rows.selectExpr("java_method('java.lang.Thread', 'sleep', %dL)" % (280 if fault else 100))
    query = work.writeStream.queryName("orders").format("noop").trigger(processingTime="2 seconds").start()
    while len(query.recentProgress) < 8:
        time.sleep(0.2)
    query.stop()


def report(spark, _):
    orders = spark.range(0, 6000000, 1, 4).select((F.col("id") % 5000).alias("customer"), F.rand(1).alias("amount"))
    customers = spark.range(0, 5000, 1, 2).select(F.col("id").alias("customer"), (F.col("id") % 7).alias("region"))
    orders.agg(F.sum("amount")).collect()
    orders.join(customers, "customer").groupBy("region").sum("amount").collect()


# Two runs to compare, which differ in one setting.
WORKLOADS["join-broadcast"] = report, False, {"spark.app.name": "report"}
WORKLOADS["join-shuffled"] = report, False, {"spark.app.name": "report", "spark.sql.autoBroadcastJoinThreshold": "-1"}


def start(settings):
    builder = SparkSession.builder
    for key, value in {"spark.master": "local[2,3]", **settings}.items():
        builder = builder.config(key, value)
    return builder.getOrCreate()


def prepare():
    """Writes the inputs, and warms the JVM so that the first application is like the others."""
    spark = start({})
    rows = spark.range(0, 400000, 1, 2)
    rows.write.option("maxRecordsPerFile", 500).parquet("many")
    rows.write.parquet("few")
    report(spark, False)
    spark.stop()


if __name__ == "__main__":
    out, names = sys.argv[1], sys.argv[2:] or WORKLOADS
    prepare()
    for name in names:
        run, fault, settings = WORKLOADS[name]
        os.mkdir("events")
        session = start({"spark.app.name": name, "spark.eventLog.enabled": "true", "spark.eventLog.dir": "events", **settings})
        run(session, fault)
        session.stop()
        (log,) = glob.glob("events/*")
        if os.spawnlp(os.P_WAIT, "zstd", "zstd", "-19", "-qf", log, "-o", os.path.join(out, name + ".zstd")):
            sys.exit("zstd failed")
        shutil.rmtree("events")
        print("recorded", name, flush=True)
