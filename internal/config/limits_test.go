package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"vigil/internal/support/document/documenttest"
	"vigil/internal/support/userfs"
)

func TestHostileProjectFiles(t *testing.T) {
	dir, user := t.TempDir(), userfs.New(uint32(os.Getuid()))
	read := func(s documenttest.Shape) {
		if err := os.WriteFile(filepath.Join(dir, ProjectFile), []byte(s.Text), 0o644); err != nil {
			t.Fatal(err)
		}
		if _, err := readProject(user, dir); err == nil {
			t.Errorf("%s is accepted", s.Name)
		}
	}
	documenttest.Each(t, read)
	for name, text := range map[string]string{
		"unknown keys":  documenttest.Fill("k%d=1\n", maxProjectSize-10),
		"long heading":  "[" + strings.Repeat("a.", 4000) + "a]\n" + documenttest.Fill("k%d=1\n", 40_000),
		"then an error": documenttest.Fill("k%d=1\n", 60_000) + "=",
		"braces":        `sources = ["` + strings.Repeat("{a,a}", 40) + `"]`,
	} {
		documenttest.Bounded(t, name, len(text), func() { read(documenttest.Shape{Name: name, Text: text}) })
	}
}
