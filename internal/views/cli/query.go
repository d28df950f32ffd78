package cli

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"vigil/internal/api"
)

// maxQuery is the most bytes in a query.
const maxQuery = 16 << 10

func queryCommand(e *env) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "query CYPHER",
		Short:   "Ask the graph a question in read-only Cypher (root only)",
		Example: "  sudo vigil query 'MATCH (d:Decision) RETURN d.rule, count(d)'\n  sudo vigil query --json - < question.cypher",
		Args:    takes(1, 1, "a query in quotes, or - to read one from standard input"),
		RunE: func(cmd *cobra.Command, args []string) error {
			text := args[0]
			if text == "-" {
				data, err := io.ReadAll(io.LimitReader(transform.NewReader(e.Stdin, unicode.BOMOverride(transform.Nop)), maxQuery+1))
				if err != nil {
					return fmt.Errorf("reading the query: %w", err)
				}
				text = string(data)
			}
			if len(text) > maxQuery {
				return fmt.Errorf("the query is larger than %d KiB", maxQuery>>10)
			}
			answer, err := api.Query.Do(cmd.Context(), e.client(), text)
			if err != nil {
				return err
			}
			if asJSON {
				return printRecords(e.Stdout, answer)
			}
			return printRows(e.Stdout, answer)
		},
	}
	jsonFlag(cmd, &asJSON, "each row")
	return cmd
}

func printRecords(w io.Writer, answer api.Rows) error {
	for _, row := range answer.Rows {
		record := map[string]json.RawMessage{}
		for i, column := range answer.Columns {
			record[column] = row[i]
		}
		if err := printJSON(w, record); err != nil {
			return err
		}
	}
	return nil
}

func printRows(w io.Writer, answer api.Rows) error {
	table := newTable(w)
	line := func(cells []string) {
		for _, cell := range cells[:len(cells)-1] {
			printf(table, "%s\t", clip(cell, 200)) // or one long value would pad every row
		}
		printf(table, "%s\n", cells[len(cells)-1])
	}
	for i, row := range answer.Rows {
		if i == 0 {
			line(answer.Columns)
		}
		cells := make([]string, len(row))
		for j, value := range row {
			if json.Unmarshal(value, &cells[j]) != nil { // what is no string shows as its JSON
				cells[j] = string(value)
			}
		}
		line(cells)
	}
	printf(table, "(%s)\n", count(len(answer.Rows), "row"))
	return table.Flush()
}
