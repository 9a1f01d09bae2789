package main

import (
	"os"
	"testing"
)

func TestWordsAreCountedAndTheJobIsLogged(t *testing.T) {
	dir, logs := t.TempDir(), t.TempDir()
	t.Setenv("spark_eventLog_dir", logs)
	t.Setenv("spark_master", "local")
	t.Setenv("spark_ui_port", "0")
	if err := os.WriteFile(dir+"/in", []byte("go go\r\n\r\ngo"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := run(dir+"/in", dir+"/out"); err != nil {
		t.Fatal(err)
	}
	counts, _ := os.ReadFile(dir + "/out/part-00000")
	if written, _ := os.ReadDir(logs); string(counts) != "go\t3\n" || len(written) != 1 {
		t.Errorf("counts %q, logs %v", counts, written)
	}
}
