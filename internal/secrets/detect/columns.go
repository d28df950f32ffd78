package detect

import (
	"encoding/csv"
	"path"
	"slices"
	"strings"
)

// readColumns reads a table whose first row names a column of secrets, as a password manager's export does.
func readColumns(r *reader, base, text string) {
	separator, isTable := map[string]rune{".csv": ',', ".tsv": '\t'}[path.Ext(base)]
	if !isTable {
		return
	}
	if first, _, _ := strings.Cut(text, "\n"); strings.Count(first, ";") > strings.Count(first, ",") {
		separator = ';'
	}
	table := csv.NewReader(strings.NewReader(text))
	table.Comma, table.LazyQuotes, table.FieldsPerRecord = separator, true, -1
	header, _ := table.Read() // a table without one has no such column
	var secrets []int
	for i, name := range header {
		if headKind(name) >= kindSecret {
			secrets = append(secrets, i)
		}
	}
	server := slices.IndexFunc(header, namesHost)
	for len(secrets) > 0 {
		row, err := table.Read()
		if err != nil {
			return
		}
		var tied []string
		if server >= 0 && server < len(row) {
			tied = hostsIn("url", row[server])
		}
		for _, i := range secrets {
			if i >= len(row) {
				break
			}
			r.pair(header[i], kindOf(header[i]), row[i], tied)
		}
	}
}
