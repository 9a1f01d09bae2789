// Package findings finds what wasted an application's time or cores, and says what to change.
//
// Each rule is one file, and each threshold is in thresholds.go. A rule names the
// places where it sees its fault, with a cost for each; [Analyze] adds them up to
// one finding a rule, and ranks the findings by the share of the run that they cost.
// docs/findings.md describes the rules to users.
package findings
