// Command gendocs rewrites the tables of the settings page from conf's declarations.
package main

import (
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/sparklog/sparklog/conf"
)

const marker = "<!-- `go generate ./conf` writes everything below this line. -->\n"

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: gendocs PAGE")
	}
	if err := rewrite(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func rewrite(path string) error {
	page, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	head, _, found := strings.Cut(string(page), marker)
	if !found {
		return fmt.Errorf("%s lacks the line %q", path, marker)
	}
	return os.WriteFile(path, []byte(head+marker+tables()), 0o644)
}

// tables gives each area, named by the second word of its keys, a table.
func tables() string {
	var out strings.Builder
	var area string
	for _, d := range conf.Declarations() {
		if next := strings.Join(strings.Split(d.Key, ".")[:2], "."); next != area {
			area = next
			fmt.Fprintf(&out, "\n## %s\n\n| Key | Default | Accepts | Meaning |\n|---|---|---|---|\n", area)
		}
		cells := []string{code(d.Key), code(d.Default), d.Accepts, d.Description}
		for _, cell := range cells {
			fmt.Fprintf(&out, "| %s ", strings.ReplaceAll(cell, "|", `\|`))
		}
		out.WriteString("|\n")
	}
	return out.String()
}

func code(text string) string {
	if text == "" {
		return "unset"
	}
	return "`" + text + "`"
}
