// Package worker lets a program run the tasks of its own drivers, in other processes and on other machines.
//
// A worker is the application's binary, started by whatever runs processes there. It
// joins a pool in NATS, and starts an executor for each driver whose spark.master names
// the same servers, as far as its cores and memory go. No code is sent: tasks are those
// of the jobs that rdd.Define has named, and a driver refuses a worker of another build.
//
// Executors run inside the worker's process. One ends when its driver stops, releases it
// or is gone; the worker stays for the next application.
package worker
