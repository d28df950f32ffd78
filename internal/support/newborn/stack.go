package newborn

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

const (
	word      = 8
	alignment = 16
	// maxStack is above what the kernel allows for arguments and variables together.
	maxStack = 16 << 20
	// atSecure is the key of the auxiliary vector that is set for a program that has gained privileges.
	atSecure = 23
)

// Edit is a change to how a program starts.
type Edit struct {
	// Set are assignments. Each replaces the variables of its name.
	Set   []string
	Unset []string
	// Args are the arguments to replace, by their index.
	Args map[int]string
}

// Apply returns an environment as the edit leaves it.
func (e Edit) Apply(env []string) []string {
	return append(slices.DeleteFunc(slices.Clone(env), e.drops), e.Set...)
}

func (e Edit) drops(entry string) bool {
	name, _, _ := strings.Cut(entry, "=")
	return slices.Contains(e.Unset, name) || slices.ContainsFunc(e.Set, func(set string) bool {
		return len(set) > len(name) && set[len(name)] == '=' && set[:len(name)] == name
	})
}

// boundsOf returns where a program's stack pointer starts, and where its environment ends.
func boundsOf(pid int) (bottom, top uint64, _ error) {
	const startStack, envEnd, firstAfterName = 28, 51, 3 // fields, as proc_pid_stat(5) numbers them
	text, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	if err != nil {
		return 0, 0, err
	}
	if fields := strings.Fields(string(text[bytes.LastIndexByte(text, ')')+1:])); len(fields) > envEnd-firstAfterName {
		bottom, _ = strconv.ParseUint(fields[startStack-firstAfterName], 10, 64) // 0 is refused below
		top, _ = strconv.ParseUint(fields[envEnd-firstAfterName], 10, 64)
	}
	if bottom == 0 || top <= bottom || top-bottom > maxStack {
		return 0, 0, fmt.Errorf("/proc/%d/stat does not say where the stack is", pid)
	}
	return bottom, top, nil
}

// stack is a part of a process's memory.
type stack struct {
	base  uint64
	bytes []byte
}

// table is what the ELF ABI puts at a new program's stack pointer, after the count of arguments. Each list ends in a zero.
type table struct{ args, env, auxiliary []uint64 }

func (s stack) table() (t table, _ error) {
	rest := s.bytes[min(word, len(s.bytes)):]
	list := func(width int) (words []uint64) {
		for ; len(rest) >= width*word; rest = rest[width*word:] {
			if binary.NativeEndian.Uint64(rest) == 0 {
				rest = rest[width*word:]
				break
			}
			for i := range width {
				words = append(words, binary.NativeEndian.Uint64(rest[i*word:]))
			}
		}
		return words
	}
	t.args, t.env, t.auxiliary = list(1), list(1), list(2)
	if len(rest) == 0 || binary.NativeEndian.Uint64(s.bytes) != uint64(len(t.args)) {
		return t, ErrStarted
	}
	for pair := range slices.Chunk(t.auxiliary, 2) {
		if pair[0] == atSecure && pair[1] != 0 {
			return t, ErrForeign
		}
	}
	return t, nil
}

// text returns the string at an address, or nothing if that is elsewhere.
func (s stack) text(address uint64) []byte {
	text, _, _ := bytes.Cut(s.bytes[min(address-s.base, uint64(len(s.bytes))):], []byte{0})
	return text
}

// edited returns what must be written just below the stack, starting with the new table, and what over its stale variables.
func (s stack) edited(edit Edit) (added stack, stale []stack, _ error) {
	t, err := s.table()
	if err != nil {
		return added, nil, err
	}
	t.env = slices.DeleteFunc(t.env, func(address uint64) bool {
		entry := s.text(address)
		if !edit.drops(string(entry)) {
			return false
		}
		stale = append(stale, stack{address, make([]byte, len(entry))})
		return true
	})
	var texts []byte
	next := s.base
	place := func(text string) uint64 {
		texts, next = slices.Concat([]byte(text), []byte{0}, texts), next-uint64(len(text)+1)
		return next
	}
	for _, assignment := range edit.Set {
		t.env = append(t.env, place(assignment))
	}
	for i, arg := range edit.Args {
		if i >= len(t.args) {
			return added, nil, ErrStarted
		}
		t.args[i] = place(arg)
	}
	words := slices.Concat([]uint64{uint64(len(t.args))}, t.args, []uint64{0}, t.env, []uint64{0}, t.auxiliary, []uint64{0, 0})
	added.base = (next - uint64(len(words)*word)) &^ (alignment - 1)
	added.bytes = make([]byte, s.base-added.base)
	for i, w := range words {
		binary.NativeEndian.PutUint64(added.bytes[i*word:], w)
	}
	copy(added.bytes[next-added.base:], texts)
	return added, stale, nil
}
