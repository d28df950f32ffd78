package main

import (
	"strings"
	"testing"

	"github.com/joho/godotenv"
)

func TestSitesAreUp(t *testing.T) {
	if text := summary(); strings.Contains(text, "down") {
		t.Error(text)
	}
}

func TestReport(t *testing.T) {
	if err := godotenv.Load(); err != nil {
		t.Skip("no .env")
	}
	if err := report("a test"); err != nil {
		t.Error(err)
	}
}
