package codec_test

import (
	"bytes"
	"fmt"
	"io"
	"log"

	"github.com/sparklog/sparklog/codec"
)

// Read a stream while it is being written.
func Example() {
	var file bytes.Buffer
	w, err := codec.LZ4.NewWriter(&file)
	if err != nil {
		log.Fatal(err)
	}
	r := codec.NewReader(&file, codec.None)
	defer r.Close()
	r.Growing = true

	fmt.Fprintln(w, "first")
	if err := w.Flush(); err != nil {
		log.Fatal(err)
	}
	text, err := io.ReadAll(r)
	fmt.Printf("%v: %q, %v\n", r.Codec(), text, err)

	fmt.Fprintln(w, "second")
	if err := w.Close(); err != nil {
		log.Fatal(err)
	}
	r.Growing = false
	text, err = io.ReadAll(r)
	fmt.Printf("%v: %q, %v\n", r.Codec(), text, err)
	// Output:
	// lz4: "first\n", no more yet
	// lz4: "second\n", <nil>
}
