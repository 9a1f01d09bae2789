package events

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/sparklog/sparklog/internal/text/jsonstr"
)

// pathsAgree checks that the scanner, where it does not give up, reads line as the library does.
func pathsAgree(t interface{ Fatalf(string, ...any) }, d *Decoder, line []byte) {
	got, ok := d.scan(string(line))
	want, err := unmarshal(line)
	if ok && err != nil {
		t.Fatalf("the scanner accepted %s\nbut the library says: %v", line, err)
	}
	if ok && !reflect.DeepEqual(want, got) && !cmp.Equal(want, got, sameFloats) {
		t.Fatalf("the paths differ on %s\n%s", line, cmp.Diff(want, got, sameFloats))
	}
}

// oneOfEach returns the shortest line of each type of event in the samples.
func oneOfEach(t testing.TB) [][]byte {
	lines, shortest := linesOf(t, rareEvents), map[string][]byte{}
	for _, line := range linesOf(t, sampleLog) {
		if name, _ := Name(line); len(line) < 8<<10 && (shortest[name] == nil || len(line) < len(shortest[name])) {
			shortest[name] = line
		}
	}
	for _, line := range shortest {
		lines = append(lines, line)
	}
	slices.SortFunc(lines, bytes.Compare)
	return lines
}

func FuzzThePathsAgree(f *testing.F) {
	for _, line := range oneOfEach(f) {
		f.Add(line)
	}
	d := NewDecoder()
	f.Fuzz(func(t *testing.T, line []byte) { pathsAgree(t, d, line) })
}

func TestThePathsAgreeOnDamagedLines(t *testing.T) {
	random, lines, d := rand.New(rand.NewPCG(1, 2)), oneOfEach(t), NewDecoder()
	pieces := []string{"", " ", ",", `"`, `\`, "{", "}", "[", "]", "null", "0", "-", ".5", "e3", "\xe9", "\x00", `\u0041`, `\uD83D`,
		"9999999999999999999", `"x":[{}],`}
	for range 10_000 {
		line := slices.Clone(lines[random.IntN(len(lines))])
		for range 1 + random.IntN(2) {
			at := random.IntN(len(line))
			line = slices.Replace(line, at, min(at+random.IntN(4), len(line)), []byte(pieces[random.IntN(len(pieces))])...)
		}
		pathsAgree(t, d, line)
	}
}

// rewrite writes a JSON value again with its keys shuffled, and now and then one left out or added.
func rewrite(random *rand.Rand, b []byte, value any) []byte {
	switch value := value.(type) {
	case map[string]any:
		members := MapOf(value)
		random.Shuffle(len(members), reflect.Swapper(members))
		switch random.IntN(20) {
		case 0:
			members = members[min(1, len(members)):]
		case 1:
			members = append(members, Entry[any]{"Added Later", "x"})
		}
		return appendMap(b, members, func(b []byte, v *any) []byte { return rewrite(random, b, *v) })
	case []any:
		return appendList(b, value, func(b []byte, v *any) []byte { return rewrite(random, b, *v) })
	}
	text, _ := json.Marshal(value)
	return append(b, text...)
}

func TestTheScannerCopesWithAnyOrderOfKeys(t *testing.T) {
	random, d := rand.New(rand.NewPCG(3, 4)), NewDecoder()
	for _, original := range slices.Repeat(oneOfEach(t), 20) {
		var tree map[string]any
		in := json.NewDecoder(bytes.NewReader(original))
		in.UseNumber()
		if in.Decode(&tree) != nil {
			t.Fatalf("not JSON: %s", original)
		}
		line := jsonstr.Append([]byte(`{"Event":`), tree["Event"].(string))
		delete(tree, "Event")
		line = append(append(line, `,"Added":1,`...), rewrite(random, nil, tree)[1:]...)
		pathsAgree(t, d, line)
		if _, err := unmarshal(line); err == nil {
			if _, ok := d.scan(string(line)); !ok {
				t.Fatalf("the scanner gave up on %s", line)
			}
		}
	}
}

func TestAnyTextAndNumberComeBack(t *testing.T) {
	d := NewDecoder()
	rapid.Check(t, func(t *rapid.T) {
		text, n := rapid.String().Draw(t, "text"), rapid.Int64().Draw(t, "n")
		accumulable := Accumulable{ID: 7, Name: Some(text), Update: AccumNumber(n), Value: AccumString(strconv.FormatInt(n, 10))}
		other := accumulable
		other.Update, other.Value = AccumString(text), AccumNumber(n/3)
		for _, want := range []Event{
			&TaskGettingResult{TaskInfo{TaskID: n, Host: text, Locality: "ANY",
				Accumulables: append(slices.Repeat([]Accumulable{accumulable}, 2*learnAfter), other)}},
			&SQLAdaptiveExecutionUpdate{PlanText: TextOf(text), Plan: PlanNode{Children: []PlanNode{}, Metadata: Properties{{text, text}},
				Metrics: slices.Repeat([]PlanMetric{{text, n, "sum"}, {text, 1, text}}, 3)}},
			&ResourceProfileAdded{ExecutorResources: Map[ExecutorResourceRequest]{},
				TaskResources: Map[TaskResourceRequest]{{"f", TaskResourceRequest{Amount: Float(rapid.Float64().Draw(t, "f"))}}}},
		} {
			line, _ := Append(nil, want)
			if got, err := d.Decode(line); err != nil || !cmp.Equal(want, got) {
				t.Fatalf("%s: %v\n%s", line, err, cmp.Diff(want, got))
			}
			pathsAgree(t, d, line)
		}
	})
}

func TestIntegersAreWrittenAsStrconvWritesThem(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for i := range int64(300_000) {
		for _, n := range []int64{i, i * 9999, int64(random.Uint64()) >> (i % 64)} {
			if got := string(appendInt([]byte("x"), n)); got != "x"+strconv.FormatInt(n, 10) {
				t.Fatalf("%d is written as %s", n, got)
			}
		}
	}
}
