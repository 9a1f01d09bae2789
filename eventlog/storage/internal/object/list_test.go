package object_test

import (
	"context"
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"github.com/sparklog/sparklog/eventlog/storage"
	"github.com/sparklog/sparklog/eventlog/storage/internal/object"
	"github.com/sparklog/sparklog/eventlog/storage/internal/remotetest"
)

// sizes is a bucket that lists one key to a page, with an empty page before each.
// Like S3 under a policy for "logs/*", it will not say whether "logs" exists.
type sizes struct {
	object.Bucket
	byKey map[string]int64
}

func (b sizes) List(_ context.Context, q object.Query) (page object.Page, _ error) {
	token, paused := strings.CutSuffix(q.Token, "!")
	if !paused {
		return object.Page{Next: token + "!"}, nil
	}
	keys, prefixes, next := remotetest.ListKeys(b.byKey, q.Prefix, q.Delimiter, token, 1)
	for _, key := range append(keys, prefixes...) {
		page.Objects = append(page.Objects, object.Object{Key: key, Size: b.byKey[key]})
	}
	page.Next = next
	return page, nil
}

func (sizes) Head(context.Context, string) (object.Object, error) {
	return object.Object{}, fs.ErrPermission
}

func describe(entries []storage.Entry) (text string) {
	for _, e := range entries {
		text += fmt.Sprint(e.Name, map[bool]any{true: "/", false: e.Size}[e.IsDir], " ")
	}
	return text
}

func TestListingsSeeThroughWhatOtherToolsLeave(t *testing.T) {
	store := &object.Store{Bucket: sizes{byKey: map[string]int64{
		"logs/": 0, "logs//odd": 1, "logs/../up": 1, "logs/both": 2, "logs/both/x": 1, "logs/plain/x": 1, "logs2/other": 1,
		"logs/v2_a": 0, "logs/v2_a/": 0, "logs/v2_a/part": 3, "logs/v2_a/deep/x": 1, "logs/v2_a_$folder$": 0, "logs/v2_empty/": 0,
	}}}
	entries, err := store.List(t.Context(), "/logs")
	if got := describe(entries); err != nil || got != "both2 plain/ v2_a/ v2_empty/ " {
		t.Errorf("listed %q; error %v", got, err)
	}
	each, err := store.ListEach(t.Context(), "/logs", "v2_")
	if got := describe(each["v2_a"]); err != nil || len(each) != 2 || got != "deep/ part3 " {
		t.Errorf("listed %v; error %v", each, err)
	}
	if entries, err := store.List(t.Context(), "/logs/v2_empty"); err != nil || len(entries) > 0 {
		t.Errorf("listed %v; error %v", entries, err)
	}
	if entry, err := store.Stat(t.Context(), "/logs"); err != nil || !entry.IsDir {
		t.Errorf("got %+v, %v", entry, err)
	}
}
