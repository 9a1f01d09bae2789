package main

import (
	"cmp"
	_ "embed"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

var (
	//go:embed workload.py
	workloads []byte
	//go:embed SparkSide.java
	sparkSide []byte
)

var coreJar = regexp.MustCompile(`spark-core_[\d.]+-(.+)\.jar$`)

// sparkRelease returns the version of the Spark in $SPARK_HOME, or "" without one.
func (b *bench) sparkRelease() string {
	cores, _ := filepath.Glob(filepath.Join(b.sparkHome, "jars", "spark-core_*.jar"))
	return last(coreJar.FindStringSubmatch(last(cores)))
}

// serveSpark launches Spark's history server on a folder of logs.
func (b *bench) serveSpark(logs, heap string, settings ...string) *server {
	return b.serve(func(port string) *exec.Cmd {
		cmd := b.command(filepath.Join(b.sparkHome, "bin", "spark-class"), "org.apache.spark.deploy.history.HistoryServer")
		settings = append(settings, "spark.history.fs.logDirectory="+logs, "spark.history.ui.port="+port)
		cmd.Env = append(cmd.Env, "SPARK_HOME="+b.sparkHome, "SPARK_DAEMON_MEMORY="+heap,
			`SPARK_HISTORY_OPTS="-D`+strings.Join(settings, `" "-D`)+`"`)
		return cmd
	})
}

// runWorkload has real Spark write the log of a workload into dir.
func (b *bench) runWorkload(w workload, dir string) error {
	submit := strings.Fields(b.submit[w.release])
	if len(submit) == 0 {
		if b.sparkHome == "" {
			return fmt.Errorf("%w, because making its log needs $SPARK_HOME", errSkipped)
		}
		if !strings.HasPrefix(b.sparkRelease(), w.release) {
			return fmt.Errorf("%w, because making its log needs -submit %s=COMMAND", errSkipped, w.release)
		}
		submit = []string{filepath.Join(b.sparkHome, "bin", "spark-submit")}
	}
	script := filepath.Join(b.scratch, "workload.py")
	if err := os.WriteFile(script, workloads, 0o666); err != nil {
		return err
	}
	args := append(submit[1:], confFlags(append([]string{
		"spark.master=local[2,3]", "spark.ui.enabled=false", "spark.driver.bindAddress=127.0.0.1", "spark.driver.memory=4g",
		"spark.sql.warehouse.dir=" + b.scratch, "spark.eventLog.enabled=true", "spark.eventLog.compress=true", "spark.eventLog.dir=" + dir,
		"spark.scheduler.listenerbus.eventqueue.capacity=1000000",
	}, w.settings...)...)...)
	cmd := b.command(submit[0], append(args, script, w.name, strconv.Itoa(b.shrunk(w.scale)))...)
	cmd.Env = append(cmd.Env, "SPARK_USER=analyst")
	_, err := output(cmd)
	return err
}

// runSparkSide runs a part of SparkSide.java and returns its figures, or none without Spark.
func (b *bench) runSparkSide(part string, stdin io.Reader) (map[string]float64, error) {
	if b.sparkHome == "" {
		return nil, nil
	}
	source := filepath.Join(b.scratch, "SparkSide.java")
	if err := os.WriteFile(source, sparkSide, 0o666); err != nil {
		return nil, err
	}
	java := "java"
	if home := os.Getenv("JAVA_HOME"); home != "" {
		java = filepath.Join(home, "bin", java)
	}
	cmd := b.command(java, "-Xmx8g", "--add-opens=java.base/sun.nio.ch=ALL-UNNAMED", "--add-opens=java.base/java.nio=ALL-UNNAMED",
		"-cp", filepath.Join(b.sparkHome, "jars", "*"), source, part, b.scratch)
	cmd.Stdin = stdin
	out, err := output(cmd)
	figures := map[string]float64{}
	for line := range strings.Lines(out) {
		if fields := strings.Fields(line); len(fields) == 3 && fields[0] == "figure" {
			figure, parseErr := strconv.ParseFloat(fields[2], 64)
			figures[fields[1]], err = figure, cmp.Or(err, parseErr)
		}
	}
	return figures, err
}
