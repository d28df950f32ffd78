package extract

import (
	"strings"
	"testing"
)

func TestVariables(t *testing.T) {
	for _, test := range []struct{ path, text, want string }{
		{"a.js", "const { PAY_KEY, LIMIT } = process.env; process.env.MAPBOX; process.env['OTHER']\n// OLD_TOKEN\n", "PAY_KEY MAPBOX OTHER"},
		{"a.py", "os.environ[\"ONE\"]; os.environ.get('TWO'); os.getenv(\"THREE\"); MAX = 3 # DB_URL\n", "ONE TWO THREE"},
		{"a.go", "os.Getenv(\"ONE\")\nvar c struct{ A string `env:\"TWO\"` }\nconst myAPI_KEY, KEYBOARD, URLs = 1, 2, 3\n", "ONE TWO"},
		{"tests/a_test.rb", "ENV.fetch('ONE'); ENV[\"TWO\"]\n", "ONE TWO"},
		{"deploy.sh", "curl -H \"$ONE\" ${TWO:-x} THREE\n", "ONE TWO"},
		{".env.example", "DATABASE_URL=\nPORT=1\n# OLD_KEY=\n", "DATABASE_URL"},
		{"README.md", "Set PAY_KEY.\n", ""},
		{"a.min.js", "process.env.PAY_KEY\n", ""},
	} {
		for _, text := range []string{test.text, "\ufeff" + strings.ReplaceAll(test.text, "\n", "\r\n"), strings.TrimSpace(test.text)} {
			var got []string
			for _, host := range All([]File{{Path: test.path, Data: []byte(text)}})[0] {
				got = append(got, strings.TrimPrefix(host.Name, VariableMark))
			}
			if strings.Join(got, " ") != test.want {
				t.Errorf("%s: %q names %q, want %q", test.path, text, got, test.want)
			}
		}
	}
	for name, want := range map[string]bool{".env": true, ".env.local": true, "prod.env": true, ".env.example": false, "env": false} {
		if IsEnvFile(name) != want {
			t.Errorf("IsEnvFile(%q) is not %v", name, want)
		}
	}
}
