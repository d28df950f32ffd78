package detect

import (
	"path"
	"slices"
	"strings"

	"vigil/internal/secrets/lex"
)

// This file finds passwords by their place in a command line. The place says what a value is, however weak it
// looks. That is reason enough not to store it, but not to fingerprint it, so only Mask and Holds use this.

// passwordFlags says how one program is given a password, beside flags that are named for it.
type passwordFlags struct {
	// letters are the short flags whose value is the password.
	letters string
	// attached is set if the value must follow the letter at once: `mysql -p shop` prompts, and names a database.
	attached bool
	// separator, if set, comes between a user's name and the password, also under --user and --auth.
	separator string
}

// flagsOf returns a program's flags, or false if the word names no such program.
func flagsOf(word string) (passwordFlags, bool) {
	name := word
	if strings.Contains(word, "/") {
		if dir := path.Dir(word); dir != "." && !strings.HasSuffix(dir, "bin") {
			return passwordFlags{}, false // as /var/lib/mysql
		}
		name = path.Base(word)
	}
	switch name {
	case "7z", "7za", "7zz", "rar", "unrar":
		return passwordFlags{letters: "p", attached: true}, true
	case "login", "sshpass", "mongo", "mongosh", "mongodump", "mongorestore", "mongoexport", "mongoimport", "cqlsh", "cypher-shell":
		return passwordFlags{letters: "p"}, true // login is a subcommand of docker, podman, helm, az, oc and more
	case "redis-cli", "valkey-cli", "redis-benchmark":
		return passwordFlags{letters: "a"}, true
	case "sqlcmd", "bcp", "zip", "unzip", "ipmitool", "mosquitto_pub", "mosquitto_sub": //nolint:misspell // the broker's name
		return passwordFlags{letters: "P"}, true
	case "ldapsearch", "ldapadd", "ldapmodify", "ldapdelete", "ldapwhoami":
		return passwordFlags{letters: "w"}, true
	case "enc", "aes-256-cbc":
		return passwordFlags{letters: "kK"}, true
	case "curl":
		return passwordFlags{letters: "uU", separator: ":"}, true
	case "http", "https", "xh":
		return passwordFlags{letters: "a", separator: ":"}, true
	case "smbclient":
		return passwordFlags{letters: "U", separator: "%"}, true
	case "lftp":
		return passwordFlags{letters: "u", separator: ","}, true
	case "ssh", "scp", "sftp", "rsync": // what sshpass runs
		return passwordFlags{}, true
	default:
		return passwordFlags{letters: "p", attached: true}, strings.HasPrefix(name, "mysql") || strings.HasPrefix(name, "mariadb")
	}
}

// namesPassword reports whether a flag or a variable is named for a password: "--db-password", "-storepass" or
// "PGPASSWORD", but not "--password-file" or "--no-password".
func namesPassword(name string) bool {
	last := lastWord(name)
	isOne := wordRole("", last) == kindPassword || slices.Contains([]string{"sshpass", "storepass", "keypass", "requirepass"}, last)
	return isOne && name != "PWD" && !hasWord(name, "no", "ask", "empty")
}

// passwordsIn yields, for each of one command's words that ends in a password, its index and where that starts.
func passwordsIn(args []string, yield func(arg, start int)) {
	var flags passwordFlags
	for i, arg := range args {
		name, _, assigned := strings.Cut(arg, "=")
		isFlag := len(arg) > 1 && arg[0] == '-'
		isShort := isFlag && arg[1] != '-'
		takesLogin := isFlag && flags.separator != "" && (strings.HasSuffix(name, "-user") || name == "--auth")

		at, start, separator := i, 0, flags.separator
		switch named := (isFlag || assigned && isVariable(name)) && len(name) < 64 && namesPassword(name); {
		case isShort && strings.IndexByte(flags.letters, arg[1]) >= 0 && len(arg) > 2 && (flags.attached || !named):
			start = 2
		case named || takesLogin:
			if named {
				separator = ""
			}
			if start = len(name) + 1; !assigned {
				at, start = i+1, 0
			}
		case isShort && !flags.attached && len(arg) <= 6 && lex.Every(arg[1:], lex.IsLetter) && strings.ContainsAny(arg[len(arg)-1:], flags.letters):
			at = i + 1 // alone, or last of several as in -sSu
		case strings.HasPrefix(arg, "pass:"): // openssl's
			start, separator = len("pass:"), ""
		default:
			// The program may follow sudo, ssh or `docker exec`, but `--name mysql` runs none.
			if own, known := flagsOf(arg); known && !isFlag && (i == 0 || !strings.HasSuffix(args[i-1], "name")) {
				flags = own
			}
			continue
		}
		if at == len(args) || at > i && strings.HasPrefix(args[at], "-") {
			continue
		}
		if separator != "" {
			user, _, found := strings.Cut(args[at][start:], separator)
			if !found {
				continue
			}
			start += len(user) + len(separator)
		}
		if isLiteral(args[at][start:]) {
			yield(at, start)
		}
	}
}

// isLiteral reports whether a password is spelled out: it is no variable, and no count or switch as in `-pass 2`.
func isLiteral(value string) bool {
	value = strings.Trim(value, `"'\`)
	name, isReference := strings.CutPrefix(value, "$")
	if isReference && (name == "" || name[0] == '{' || isVariable(name) || lex.Every(name, isSnakeCase)) {
		return false
	}
	return len(value) > 2 && !strings.EqualFold(value, lex.Marker)
}

// pairPasswords returns the places of the passwords in "password=X" and in JSON's "password": "X", as a query, a form or
// a connection string has them. Source code has such pairs too, so they are masked, but prove no secret in a file.
func pairPasswords(text string) (found []lex.Span) {
	isQuoting := func(c byte) bool { return isQuote(c) || c == '\\' }
	for i := 0; i < len(text); i++ {
		isJSON := text[i] == ':' && i > 0 && isQuote(text[i-1])
		if text[i] != '=' && !isJSON {
			continue
		}
		floor := max(0, i-maxName)
		before := text[floor:i]
		end := lex.SkipBack(before, len(before), isQuoting)
		name := before[lex.SkipBack(before, end, func(c byte) bool { return lex.IsAlnum(c) || c == '_' }):end]
		if mayBeOne := strings.ContainsAny(name, "pP"); !mayBeOne || !namesPassword(name) {
			continue
		}
		start := i + 1
		if isJSON {
			start = lex.Skip(text, start, isBlank)
		}
		value := lex.Span{Start: lex.Skip(text, start, isQuoting)}
		isQuoted := value.Start > start
		value.End = lex.Skip(text, value.Start, func(c byte) bool {
			endsWord := isBlank(c) || endsCommand(c)
			return !isQuoting(c) && c != '\n' && c != '\r' && c != '`' && c != '(' && (isJSON || !endsWord)
		})
		if spelled := text[value.Start:value.End]; (isQuoted || !isJSON) && isLiteral(strings.TrimSuffix(spelled, "$")) {
			found = append(found, value)
		}
		i = max(i, value.End-1)
	}
	return found
}

// maxQuoting is how many levels of quotes are searched for commands, as in ssh host 'sh -c "mysql -pX"'.
const maxQuoting = 3

// commandPasswords returns the places of the passwords in the commands of a text. A shell parser will not do: the
// text may be cut short, or be prose around a command. A place never reaches past one word, nor over a command
// substitution, so that a password flag cannot hide a command from the log.
func commandPasswords(text string) []lex.Span {
	if !strings.ContainsAny(text, " \t=") {
		return nil // no command
	}
	return appendPasswords(nil, text, lex.Span{Start: 0, End: len(text)}, 0)
}

func appendPasswords(found []lex.Span, text string, part lex.Span, depth int) []lex.Span {
	args, starts := make([]string, 0, 16), make([]int, 0, 16)
	endCommand := func() {
		passwordsIn(args, func(arg, start int) {
			password := args[arg][start:]
			for _, substitution := range []string{"$(", "`"} {
				password, _, _ = strings.Cut(password, substitution)
			}
			if start += starts[arg]; isLiteral(password) {
				found = append(found, lex.Span{Start: start, End: start + len(password)})
			}
		})
		args, starts = args[:0], starts[:0]
	}
	inside := func(inner lex.Span) {
		if depth < maxQuoting {
			found = appendPasswords(found, text, inner, depth+1)
		}
	}
	text = text[:part.End]
	for i := part.Start; i < len(text); {
		switch c := text[i]; {
		case isBlank(c) || c == '\r':
			i++
		case c == '\\' && i+1 < len(text) && (text[i+1] == '\n' || text[i+1] == '\r'):
			i = min(len(text), i+2+strings.Count(text[i+1:min(len(text), i+3)], "\r\n"))
		case endsCommand(c):
			endCommand()
			i++
		case c == '#' && len(args) == 0: // an apostrophe in a comment opens no quote
			end := lex.Skip(text, i, func(c byte) bool { return c != '\n' })
			inside(lex.Span{Start: i + 1, End: end})
			i = end
		default:
			word := lex.Span{Start: i, End: wordEnd(text, i, inside)}
			if i = word.End; word.End-word.Start > 2 && isQuote(text[word.Start]) && text[word.End-1] == text[word.Start] {
				word = lex.Span{Start: word.Start + 1, End: word.End - 1}
			}
			if len(args) == cap(args) { // append would copy a long list five times over
				args, starts = slices.Grow(args, len(args)), slices.Grow(starts, len(starts))
			}
			args, starts = append(args, text[word.Start:word.End]), append(starts, word.Start)
		}
	}
	endCommand()
	return found
}

func endsCommand(c byte) bool {
	return c == '\n' || c == ';' || c == '&' || c == '|' || c == '(' || c == ')' || c == '<' || c == '>' || c == '`'
}

// wordEnd returns the end of the shell word that starts at i, and shows quoted each of its quoted parts.
func wordEnd(text string, i int, quoted func(lex.Span)) int {
	for ; i < len(text) && !isBlank(text[i]) && text[i] != '\r' && !endsCommand(text[i]); i++ {
		switch quote := text[i]; quote {
		case '\\':
			i++
		case '\'', '"':
			end := i + 1
			for ; end < len(text) && text[end] != quote; end++ {
				if quote == '"' && text[end] == '\\' {
					end++
				}
			}
			if end < len(text) {
				quoted(lex.Span{Start: i + 1, End: end})
				i = end
			}
		}
	}
	return min(i, len(text))
}

// JoinArgs joins a program's arguments with spaces, without its passwords. Once they are joined, [Mask] could
// no longer tell where one ends that has a space or a semicolon in it.
func JoinArgs(args []string) string {
	shown := slices.Clone(args)
	passwordsIn(args, func(arg, start int) { shown[arg] = args[arg][:start] + lex.Marker })
	return strings.Join(shown, " ")
}
