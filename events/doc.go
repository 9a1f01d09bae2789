// Package events defines Spark's listener events as Go structs, and reads and
// writes them as the JSON lines of an event log.
//
// [Decode] reads what Spark 1.2 to 4.1 wrote. [Append] writes what Spark 4.1
// would, byte for byte. An event of a type that is not known here decodes to
// [Unknown], which keeps its bytes, and [Register] adds a type of your own.
//
// An event is a pointer to a struct. Once it has been posted or delivered,
// several goroutines may be reading it, so nobody may change it.
//
// # One definition, two paths
//
// The struct tags are the only description of the format. The json tag names a
// key, in the order in which Spark writes it. The spark tag adds options:
//
//	required    a line that lacks the key is an error
//	default=V   the value of an absent key, and what an empty string is written as
//	when=A|B    the key exists only if the struct's first field is A or B
//	repeats     the value is usually the same text as last time
//
// From the tags, go generate writes the encoder, the [TextEditor], and a scanner that
// expects Spark's own key order and spacing. Any other line goes to
// a JSON library, which gives the same result or explains the fault. Values may
// nest 10,000 deep, which allows a query plan of nearly 5,000 levels.
package events

//go:generate go run ./internal/gen
