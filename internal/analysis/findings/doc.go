// Package findings looks in an application for what wasted its time or its cores.
//
// Each rule is one file, and each threshold is in thresholds.go. A rule names the
// places where it sees its fault, with a cost for each; [AccountOf] adds them up to
// one finding a rule, and ranks the findings by the share of the run that they cost.
// docs/findings.md describes the rules to users.
package findings
