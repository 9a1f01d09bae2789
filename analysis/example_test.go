package analysis_test

import (
	"context"
	"fmt"
	"log"

	"github.com/sparklog/sparklog/analysis"
)

func ExampleApplication_Report() {
	app, err := analysis.Load(context.Background(), "../testdata/faults/logs/skew.zstd", nil)
	if err != nil {
		log.Fatal(err)
	}
	report, err := app.Report()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Summary.Outcome, "after", report.Summary.Duration, "ms")
	for _, finding := range report.Findings {
		fmt.Printf("%s costs %.0f%% of the run\n", finding.Rule, 100*finding.Share)
	}
	// Output:
	// succeeded after 14692 ms
	// skew costs 28% of the run
}

func ExampleCompare() {
	ctx := context.Background()
	before, err := analysis.Load(ctx, "../testdata/faults/logs/join-broadcast.zstd", nil)
	if err != nil {
		log.Fatal(err)
	}
	after, err := analysis.Load(ctx, "../testdata/faults/logs/join-shuffled.zstd", nil)
	if err != nil {
		log.Fatal(err)
	}
	comparison, err := analysis.Compare(before, after)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(comparison.After.Summary.Duration-comparison.Before.Summary.Duration, "ms slower")
	for _, plan := range comparison.Plans {
		fmt.Println(plan.Differences[0])
	}
	// Output:
	// 7817 ms slower
	// join on customer: BroadcastHashJoin → SortMergeJoin
}
