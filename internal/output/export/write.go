package export

import (
	"io"
	"iter"
	"reflect"

	"github.com/parquet-go/parquet-go"
)

// What is in memory of a table at one time, in bytes before compression. One row may pass either.
const (
	batchBytes    = 256 << 10
	rowGroupBytes = 32 << 20
)

// longTexts are the columns that keep no least and greatest value, which the file's footer would hold whole for each row group.
var longTexts = []string{"error", "plan", "description", "remove_reason"}

func writeRows[Row any](w io.Writer, rows iter.Seq[Row], redaction string) error {
	options := []parquet.WriterOption{parquet.Compression(&parquet.Zstd), parquet.KeyValueMetadata("sparklog.redaction", redaction)}
	for _, column := range longTexts {
		options = append(options, parquet.SkipPageBounds(column), parquet.SkipPageStatistics(column))
	}
	writer, sizeOf := parquet.NewGenericWriter[Row](w, options...), rowSizer[Row]()
	var batch []Row
	var inBatch, inGroup int
	for row := range rows {
		batch = append(batch, row)
		inBatch += sizeOf(&batch[len(batch)-1])
		if inBatch < batchBytes {
			continue
		}
		_, err := writer.Write(batch)
		clear(batch)
		batch, inBatch, inGroup = batch[:0], 0, inGroup+inBatch
		if err == nil && inGroup >= rowGroupBytes {
			inGroup, err = 0, writer.Flush()
		}
		if err != nil {
			return err
		}
	}
	if _, err := writer.Write(batch); err != nil {
		return err
	}
	return writer.Close()
}

// rowSizer returns a function that gives the bytes of a row, with its texts and lists.
func rowSizer[Row any]() func(*Row) int {
	type variable struct {
		field    []int
		itemSize int
	}
	var variables []variable
	rowType := reflect.TypeFor[Row]()
	for _, field := range reflect.VisibleFields(rowType) {
		if field.Type.Kind() == reflect.String {
			variables = append(variables, variable{field.Index, 1})
		} else if field.Type.Kind() == reflect.Slice {
			variables = append(variables, variable{field.Index, int(field.Type.Elem().Size())})
		}
	}
	return func(row *Row) int {
		value, size := reflect.ValueOf(row).Elem(), int(rowType.Size())
		for _, v := range variables {
			size += value.FieldByIndex(v.field).Len() * v.itemSize
		}
		return size
	}
}
