package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/analysis/findings"
)

// addCompletions tells the shell what may follow each flag. Any other argument completes as a file.
func addCompletions(root *cobra.Command) {
	directories := cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	byFlag := map[string]cobra.CompletionFunc{
		"conf":    completeSetting,
		"codec":   cobra.FixedCompletions(codecNames, cobra.ShellCompDirectiveNoFileComp),
		"event":   completeList(shortEventNames),
		"fail-on": completeList(findings.Conditions),
		"dir":     directories, "store": directories, "to": directories,
		"app": cobra.NoFileCompletions, "durable": cobra.NoFileCompletions, "listen": cobra.NoFileCompletions,
		"nats": cobra.NoFileCompletions, "server": cobra.NoFileCompletions,
	}
	for _, command := range append([]*cobra.Command{root}, root.Commands()...) {
		for name, complete := range byFlag {
			_ = command.RegisterFlagCompletionFunc(name, complete) // fails for a flag that is not the command's own
		}
	}
}

// completeSetting offers each key with its description. For a family, it offers what comes before the placeholder.
func completeSetting(_ *cobra.Command, _ []string, typed string) (keys []cobra.Completion, _ cobra.ShellCompDirective) {
	if strings.Contains(typed, "=") {
		return nil, cobra.ShellCompDirectiveDefault
	}
	for _, setting := range conf.Declarations() {
		if key, _, _ := strings.Cut(setting.Key+"=", "<"); strings.HasPrefix(key, typed) {
			keys = append(keys, cobra.CompletionWithDesc(key, setting.Description))
		}
	}
	return keys, cobra.ShellCompDirectiveNoSpace | cobra.ShellCompDirectiveNoFileComp
}

// completeList completes the last of several names that commas separate.
func completeList(names func() []string) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) (lists []cobra.Completion, _ cobra.ShellCompDirective) {
		for _, name := range names() {
			list := typed[:strings.LastIndexByte(typed, ',')+1] + name
			if strings.HasPrefix(strings.ToLower(list), strings.ToLower(typed)) {
				lists = append(lists, list)
			}
		}
		return lists, cobra.ShellCompDirectiveNoFileComp
	}
}

func shortEventNames() (names []string) {
	for _, event := range events.Names() {
		names = append(names, strings.TrimPrefix(className(event), "SparkListener"))
	}
	slices.Sort(names)
	return slices.Compact(names)
}
