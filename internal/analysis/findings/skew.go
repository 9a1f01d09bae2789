package findings

func skew(a *analysis) (places []place) {
	for _, s := range a.stages {
		task := s.slowTask()
		if task == nil || !task.explainedByData() {
			continue
		}
		change := "Split the largest input files, or store them in a format that can be split; or repartition straight after reading."
		if s.readsShuffle() {
			change = "Find the hot key (often null or a default) and filter or salt it. For a join, broadcast the small side, " +
				"or lower spark.sql.adaptive.skewJoin.skewedPartitionThresholdInBytes so that Spark splits the partition."
		}
		places = append(places, s.place(a.claim(s, task.delay(s)), change, "%s, and %s", task, task.data))
	}
	return places
}
