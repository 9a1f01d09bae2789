"""Spark applications whose event logs are timed. Usage: spark-submit workload.py NAME [SCALE]."""
import sys
import time
from typing import Callable

from pyspark import StorageLevel, TaskContext
from pyspark.sql import SparkSession, Window
from pyspark.sql import functions as F


def expect_failure(action: Callable[[], object]) -> None:
    try:
        action()
    except Exception:
        return
    raise AssertionError("the job was meant to fail")


def rdd(spark: SparkSession, scale: int) -> None:
    """Shuffles, a skipped stage, caching, accumulators, a retried task and a failed job."""
    sc = spark.sparkContext
    seen = sc.accumulator(0)
    pairs = sc.parallelize(range(20000 * scale), 8).map(lambda x: (x % 97, x)).setName("pairs")
    pairs.persist(StorageLevel.MEMORY_AND_DISK)
    sums = pairs.reduceByKey(lambda a, b: a + b, 5)
    sc.setJobGroup("totals", u"sum by key: <b>r\u00e9sum\u00e9</b> \u4f5c\u4e1a \U0001F525")
    sums.collect()
    sums.count()
    pairs.join(sums).foreach(lambda _: seen.add(1))

    def fails_once(x: int) -> int:
        task = TaskContext.get()
        if task.partitionId() == 1 and task.attemptNumber() == 0:
            raise ValueError("first attempt fails")
        return x

    sc.setJobGroup("faults", "a retried task, then a failed job")
    sc.parallelize(range(40), 4).map(fails_once).count()
    expect_failure(lambda: sc.parallelize(range(4), 2).map(lambda x: 1 // (x - x)).count())
    sc.emptyRDD().count()
    pairs.unpersist()
    sums.cache().count()


def assorted(spark: SparkSession, scale: int) -> None:
    """What some pages need and the other logs lack: a cached dataset and a streaming query."""
    rdd(spark, scale)
    spark.conf.set("spark.sql.shuffle.partitions", "2")
    counts = (spark.readStream.format("rate").option("rowsPerSecond", 500).load()
              .withWatermark("timestamp", "2 seconds").groupBy(F.window("timestamp", "1 second")).count())
    query = counts.writeStream.queryName("counts").outputMode("update").format("memory").start()
    while len(query.recentProgress) < 6 * scale:
        time.sleep(0.2)
    query.stop()


def tasks(spark: SparkSession, scale: int) -> None:
    """Benchmark shape: few stages, very many tasks."""
    spark.conf.set("spark.sql.adaptive.enabled", "false")
    spark.conf.set("spark.sql.shuffle.partitions", "4")
    for i in range(scale):
        rows = spark.range(0, 20000000, 1, 20000 + 37 * i)
        rows.where(F.rand(i) < 0.5).groupBy((F.col("id") % (3 + i)).alias("k")).agg(F.sum("id")).collect()


def plans(spark: SparkSession, scale: int) -> None:
    """Benchmark shape: wide queries that adaptive execution plans again and again."""
    spark.conf.set("spark.sql.shuffle.partitions", "2")
    spark.conf.set("spark.sql.autoBroadcastJoinThreshold", "-1")
    for i in range(scale):
        joined = spark.range(0, 200, 1, 2).select(F.col("id").alias("k0"))
        for j in range(12):
            columns = [(F.col("id") * (c + 2)).alias("measure_%d_%d_%d" % (i, j, c)) for c in range(10)]
            side = spark.range(0, 200, 1, 2).select(
                F.col("id").alias("k%d" % j), ((F.col("id") * 7) % 200).alias("k%d" % (j + 1)), *columns)
            joined = joined.join(side, "k%d" % j)
        joined.write.format("noop").mode("overwrite").save()


def jobs(spark: SparkSession, scale: int) -> None:
    """Benchmark shape: a long-lived application with thousands of small queries."""
    spark.conf.set("spark.sql.shuffle.partitions", "2")
    for i in range(scale):
        spark.sparkContext.setJobDescription("batch %d" % i)
        spark.range(0, 1000, 1, 2).groupBy((F.col("id") % 5).alias("k")).count().collect()


def mixed(spark: SparkSession, scale: int) -> None:
    """A nightly pipeline: caching, joins, windows and unions over stages of uneven size, and tasks that fail."""
    spark.conf.set("spark.sql.shuffle.partitions", "5")
    for day in range(scale):
        spark.sparkContext.setJobGroup("day-%d" % day, "pipeline for day %d" % day)
        visits = spark.range(0, 40000, 1, 150 + 37 * day % 190).select(
            (F.col("id") * F.col("id") % 997).alias("user"), (F.randn(day) * 50).alias("spent"),
            F.concat(F.lit("page/"), F.col("id") % (11 + day)).alias("page")).cache()
        users = spark.range(0, 997, 1, 3).select(F.col("id").alias("user"), (F.col("id") % 13).alias("country"))
        joined = visits.where(F.col("spent") > day % 7).join(users, "user")
        joined.groupBy("country").agg(F.avg("spent"), F.countDistinct("page")).collect()
        ranked = visits.withColumn("place", F.rank().over(Window.partitionBy("page").orderBy("spent")))
        ranked.where("place < 3").select("user").union(users.select("user")).distinct().count()
        if day % 8 == 0:
            expect_failure(lambda: spark.sparkContext.parallelize(range(4), 2).map(lambda x: 1 // (x - x)).count())
        visits.unpersist()


if __name__ == "__main__":
    session = SparkSession.builder.appName(sys.argv[1]).getOrCreate()
    globals()[sys.argv[1]](session, int(sys.argv[2]) if len(sys.argv) > 2 else 1)
    session.stop()
