package extract

import (
	"path/filepath"
	"strings"

	"vigil/internal/support/lazy"
)

// syntax is what the search needs to know of a kind of file.
type syntax struct {
	// lineComments start a comment that ends with its line, and each of blockComments is an opening and its closing.
	lineComments  []string
	blockComments [][2]string
	// quoted is set for a programming language, in which a host stands in a string.
	quoted bool
	// prose is set for documentation, in which every host is only mentioned.
	prose bool
}

var (
	slashStar = [2]string{"/*", "*/"}
	markup    = [2]string{"<!--", "-->"}

	cLike    = &syntax{quoted: true, lineComments: []string{"//"}, blockComments: [][2]string{slashStar}}
	page     = &syntax{quoted: true, lineComments: []string{"//"}, blockComments: [][2]string{slashStar, markup, {"{#", "#}"}}}
	cAndHash = &syntax{quoted: true, lineComments: []string{"//", "#"}, blockComments: [][2]string{slashStar}}
	script   = &syntax{quoted: true, lineComments: []string{"#"}, blockComments: [][2]string{{`"""`, `"""`}, {"'''", "'''"}, {"=begin", "=end"}}}
	dashes   = &syntax{quoted: true, lineComments: []string{"--"}}
	lisp     = &syntax{quoted: true, lineComments: []string{";"}}
	settings = &syntax{lineComments: []string{"#", ";", "//"}}
	xml      = &syntax{blockComments: [][2]string{markup}}
	prose    = &syntax{prose: true}
)

// syntaxes maps an extension, or a whole name, in lower case.
var syntaxes = func() map[string]*syntax {
	all := map[string]*syntax{}
	for s, names := range map[*syntax]string{
		cLike: ".js .jsx .mjs .cjs .ts .tsx .mts .cts .go .rs .java .kt .kts .scala .groovy .gradle .c .h .cc .cpp .hpp .cs .fs .swift .m " +
			".dart .zig .sol .prisma .json .jsonc .json5 jenkinsfile",
		page:     ".vue .svelte .astro",
		cAndHash: ".php .tf .tfvars .hcl .nix",
		script:   ".py .rb .rake .ru .ex .exs .pl .pm .r .jl .cr .nim .ps1 gemfile rakefile",
		dashes:   ".lua .hs .elm .sql",
		lisp:     ".clj .cljs .edn",
		settings: ".sh .bash .zsh .fish .mk .yml .yaml .toml .ini .cfg .conf .properties .env .envrc .http " +
			"makefile justfile procfile dockerfile containerfile caddyfile",
		xml:   ".xml .config",
		prose: ".md .mdx .rst .txt .adoc .html .erb .ipynb .patch .diff",
	} {
		for name := range strings.FieldsSeq(names) {
			all[name] = s
		}
	}
	return all
}()

var (
	// generated are the names of lockfiles, bundles, licences and tools' output.
	generated = lazy.Regexp(`[.-]lock\.(json|ya?ml|hcl)$|^npm-shrinkwrap|[.-](min|bundle)\.|\.d\.[cm]?ts$|\.pb\.|_pb2|^\.pnp\.|` +
		`^(licen[sc]e|copying|notice)([.-]|$)`)
	// sideFile and sideFolder are the tests, migrations and documentation around a program. They name hosts that it never
	// calls, and some that it must not.
	sideFile   = lazy.Regexp(`[._-](test|spec|stories)\.\w+$|^(test_|tests?\.|conftest\.)|^(changelog|mkdocs|funding|\.pre-commit-config)\.`)
	sideFolder = lazy.Regexp(`(^|/)(docs?|tests?|specs?|__tests__|__mocks__|testdata|fixtures|cassettes|locales?|i18n|issue_template|\w*migrat(e|ions))/`)
)

// syntaxOf returns nil for a file that is neither source, configuration nor documentation.
func syntaxOf(path string) *syntax {
	name := strings.ToLower(filepath.Base(path))
	// "config.yml.example" goes by its inner extension, and ".env.local" and "Dockerfile.dev" by their start.
	for rest := name; rest != ""; rest = strings.TrimSuffix(rest, filepath.Ext(rest)) {
		ext := filepath.Ext(rest)
		if ext == "" {
			ext, rest = rest, ""
		}
		if s := syntaxes[ext]; s != nil {
			return s
		}
		if isVariant := variant().MatchString(ext) || strings.HasPrefix(name, ".env") || strings.HasPrefix(name, "dockerfile"); !isVariant {
			break
		}
	}
	if strings.HasPrefix(name, "env.") {
		return settings
	}
	return nil
}

var variant = lazy.Regexp(`^\.(example|sample|template|tmpl|tpl|dist|defaults?|j2|in)$`)

// Reads reports whether a file of this name may be a person's source, configuration or documentation. One with no
// extension may be a script.
func Reads(name string) bool { return syntaxOf(name) != nil || !strings.Contains(name, ".") }

// isAside reports whether a file's path, from its project's root, says that the program does not call the hosts in it.
func isAside(path string) bool {
	path = strings.ToLower(path)
	name := filepath.Base(path)
	return generated().MatchString(name) || sideFile().MatchString(name) || sideFolder().MatchString(path)
}
