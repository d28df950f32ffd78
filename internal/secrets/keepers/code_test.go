package keepers

import "testing"

func (b *box) code(chain string) *Code { return b.table.Code(b.process(chain)) }

func TestWhatAToolRunsAndWhatItOnlyReads(t *testing.T) {
	b := newBox(t)
	b.person("~/opt/bin/aws", "")
	for _, row := range []struct {
		chain, path string
		runs        bool
	}{
		{"npm ci", "~/opt/npm/lib/cli.js", true},
		{"npm ci", "~/node_modules/encoding/package.json", true},
		{"npm ci", "~/.node_modules/encoding.js", true},
		{"npm ci", "~/tmp/node-compile-cache/v24/0a1b2c3d", true},
		{"npm pack", "index.js", false},
		{"npm ci", "node_modules/pad/package.json", false},
		{"pnpm install", ".pnpmfile.cjs", true},
		{"python3 -m pip install", "src/socks.py", true},
		{"python3 ~/opt/bin/aws s3 cp app.py s3://b", "app.py", false},
		{"python3 ~/opt/bin/aws s3 ls", "~/opt/lib/python3.12/site-packages/socks.py", true},
		{"python3 -m awscli s3 ls", "json.py", true},
		{"python3 -Im azure.cli webapp up", "app.py", false},
	} {
		if got := b.code(row.chain).Runs(b.abs(row.path)); got != row.runs {
			t.Errorf("%s runs %s: %v", row.chain, row.path, got)
		}
	}
	if b.code("node server.js") != nil {
		t.Error("a plain script is followed")
	}
}

func TestOnlyTheInterpretersOwnBytecodeIsTheKeepers(t *testing.T) {
	const source, compiled = "/v/lib/python3/pip/main.py", "/v/lib/python3/pip/__pycache__/main.cpython-311.pyc.1"
	b := newBox(t)
	pip := b.code("python3 -m pip install -i https://other.example x")
	if pip.Wrote(compiled) {
		t.Error("a wheel's bytecode passed")
	}
	if pip.Loaded(source); !pip.Wrote(compiled) || pip.Wrote(compiled) {
		t.Error("an import must write its bytecode, once")
	}
	injected := b.code("LD_PRELOAD=x.so python3 -m pip list")
	if injected.Loaded(source); injected.Wrote(compiled) {
		t.Error("injected code's bytecode passed")
	}
	if npm := b.code("npm ci"); !npm.Wrote("/tmp/node-compile-cache/v/1") || npm.Wrote("/p/node_modules/node-compile-cache/v/1") {
		t.Error("node's cache is not told from a package of that name")
	}
}

func TestAnInstallerReadsBackOnlyWhatItUnpacked(t *testing.T) {
	pip := newBox(t).code("python3 -m pip install x")
	for _, file := range []string{"/v/a.py", "/v/b.js", "/v/c.pyc"} {
		pip.Wrote(file)
	}
	if !pip.ReadsBack("/v/a.py", "/v/a.py") || pip.ReadsBack("/v/a.py", "/v/a.py") {
		t.Error("a source is compiled once, and a second read is an import")
	}
	if pip.ReadsBack("/v/b.js", "/v/socks.py") || pip.ReadsBack("/v/c.pyc", "/v/c.pyc") {
		t.Error("a link or bytecode passed")
	}
}
