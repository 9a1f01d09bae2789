import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.List;
import java.util.function.DoubleSupplier;
import java.util.stream.DoubleStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.spark.SparkConf;
import org.apache.spark.metrics.MetricsSystem;
import org.apache.spark.scheduler.*;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.util.JsonProtocol;

/** Spark's side of the rows that have no history server in them. Arguments: "bus" or "context", and a scratch folder. */
public class SparkSide {
  static Path scratch;

  public static void main(String[] args) {
    scratch = Path.of(args[1]);
    if (args[0].equals("bus")) bus(); else context();
    System.exit(0);
  }

  /** Posts the first 100,000 events of standard input to idle listeners, and to a log in each codec. */
  static void bus() {
    List<SparkListenerEvent> events = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8))
        .lines().limit(100_000).map(line -> JsonProtocol.sparkEventFromJson(line)).toList();
    best("idle", 5, () -> drain(events, 50, new SparkListener() {}, () -> {}));
    for (String codec : List.of("zstd", "lz4")) {
      SparkConf conf = new SparkConf(false).set("spark.eventLog.compress", "true").set("spark.eventLog.compression.codec", codec)
          .set("spark.eventLog.rolling.enabled", "false").set("spark.eventLog.overwrite", "true");
      best(codec, 5, () -> {
        var log = new EventLoggingListener("bench", scala.Option.empty(), scratch.toUri(), conf, new Configuration());
        log.start();
        return drain(events, 1, log, log::stop);
      });
    }
  }

  /** Returns events a second, from the first post until two queues that drop nothing are empty and finish has run. */
  static double drain(List<SparkListenerEvent> events, int passes, SparkListenerInterface second, Runnable finish) {
    SparkConf conf = new SparkConf(false).set("spark.scheduler.listenerbus.eventqueue.capacity", "100000000");
    var bus = new LiveListenerBus(conf);
    bus.addToStatusQueue(new SparkListener() {});
    bus.addToEventLogQueue(second);
    bus.start(null, MetricsSystem.createMetricsSystem("driver", conf));
    return passes * events.size() / seconds(() -> {
      for (int pass = 0; pass < passes; pass++) events.forEach(bus::post);
      bus.stop();
      finish.run();
    });
  }

  /** Starts a session with its UI and event log, then runs tasks that count one number each. */
  static void context() {
    var builder = SparkSession.builder().master("local[2]").appName("bench").config("spark.ui.port", "0")
        .config("spark.eventLog.enabled", "true").config("spark.eventLog.dir", scratch.toString())
        .config("spark.sql.warehouse.dir", scratch.toString());
    best("start", 1, () -> seconds(builder::getOrCreate));
    var sc = builder.getOrCreate().sparkContext();
    sc.setLogLevel("WARN");
    int tasks = 20_000;
    best("tasks", 2, () -> tasks / seconds(() -> sc.range(0, tasks, 1, tasks).count()));
    sc.stop();
  }

  static double seconds(Runnable work) {
    long start = System.nanoTime();
    work.run();
    return (System.nanoTime() - start) / 1e9;
  }

  static void best(String name, int rounds, DoubleSupplier round) {
    System.out.println("figure " + name + " " + DoubleStream.generate(round).limit(rounds).max().getAsDouble());
  }
}
