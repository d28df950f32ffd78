package replay

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"vigil/internal/clients/transcript"
)

// maxLine is the length of the longest line that is read.
const maxLine = 64 << 20

const extension = ".jsonl"

// transcriptFile is a file of one session's, or of one of its subagents'.
type transcriptFile struct {
	file, session string
	start         time.Time
}

// discover finds the transcripts at the paths, and groups them by session. Both
// the sessions and the files of each are oldest first.
func discover(paths []string, sum *Summary) (sessions [][]transcriptFile, total int64, err error) {
	sizes := map[string]int64{}
	for _, path := range paths {
		if err := collect(path, sizes, sum); err != nil {
			return nil, 0, err
		}
	}
	var all []transcriptFile
	for _, file := range slices.Sorted(maps.Keys(sizes)) {
		t, err := peek(file)
		if err != nil {
			sum.skip(err)
			continue
		}
		all, total = append(all, t), total+sizes[file]
	}
	switch {
	case len(all) == 0 && len(sum.Problems) > 0:
		return nil, 0, errors.New(sum.Problems[0])
	case len(all) == 0:
		return nil, 0, fmt.Errorf("no transcripts (*%s) in %s", extension, strings.Join(paths, ", "))
	}
	sum.Transcripts = len(all)
	slices.SortStableFunc(all, func(a, b transcriptFile) int { return a.start.Compare(b.start) })
	index := map[string]int{}
	for _, t := range all {
		i, ok := index[t.session]
		if !ok {
			i, index[t.session], sessions = len(sessions), len(sessions), append(sessions, nil)
		}
		sessions[i] = append(sessions[i], t)
	}
	return sessions, total, nil
}

// collect adds the transcripts in a folder, or a file and those of its subagents.
func collect(path string, sizes map[string]int64, sum *Summary) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	if path, err = filepath.Abs(path); err != nil {
		return err
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return err
	case info.Mode().IsRegular():
		sizes[path] = info.Size()
		path = filepath.Join(strings.TrimSuffix(path, filepath.Ext(path)), "subagents")
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			return nil //nolint:nilerr // most sessions have no subagents
		}
	case !info.IsDir():
		return fmt.Errorf("%s is neither a regular file nor a folder", path)
	}
	return filepath.WalkDir(path, func(file string, _ fs.DirEntry, err error) error {
		if err == nil && strings.EqualFold(filepath.Ext(file), extension) {
			var info fs.FileInfo
			if info, err = os.Stat(file); err == nil && info.Mode().IsRegular() {
				sizes[file] = info.Size()
			}
		}
		if err != nil {
			sum.skip(err)
		}
		return nil
	})
}

// peek reads a file as far as its first step. It fails for one that has none and
// has lines that are no transcript's.
func peek(file string) (transcriptFile, error) {
	t := transcriptFile{file: file, session: file}
	var problem error
	for r := range t.rows() {
		if len(r.steps) > 0 {
			t.session, t.start = r.steps[0].Session, r.steps[0].Time
			return t, nil
		}
		problem = cmp.Or(problem, r.err)
	}
	return t, problem
}

// row is one line of a transcript.
type row struct {
	file  string
	line  int
	size  int64
	time  time.Time // of the latest line that had one
	steps []transcript.Step
	err   error
}

func (t transcriptFile) rows() iter.Seq[row] {
	return func(yield func(row) bool) {
		f, err := os.Open(t.file)
		if err != nil {
			yield(row{file: t.file, err: err})
			return
		}
		defer f.Close()
		var decoder transcript.Decoder
		lines := bufio.NewReaderSize(f, 64<<10)
		r := row{file: t.file, time: t.start}
		for buf, more := []byte(nil), true; more; {
			r.line++
			buf, r.size, err = readLine(lines, buf[:0])
			if more = err == nil; errors.Is(err, io.EOF) {
				err = nil
			}
			switch r.steps = nil; {
			case err != nil:
			case r.size > maxLine:
				err = fmt.Errorf("the line is longer than %d MiB", maxLine>>20)
			default:
				r.steps, err = decoder.Row(buf)
			}
			if r.err = nil; err != nil {
				r.err = fmt.Errorf("%s:%d: %w", t.file, r.line, err)
			}
			for i, step := range r.steps {
				r.steps[i].Session = cmp.Or(step.Session, t.session)
				if !step.Time.IsZero() {
					r.time = step.Time
				}
			}
			if !yield(r) {
				return
			}
		}
	}
}

// readLine appends the next line to buf, or as much of it as maxLine allows, and
// returns its whole size.
func readLine(r *bufio.Reader, buf []byte) (line []byte, size int64, err error) {
	for {
		part, err := r.ReadSlice('\n')
		if size += int64(len(part)); size <= maxLine {
			buf = append(buf, part...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return buf, size, err
		}
	}
}

// inOrder yields the rows of a session's files by time. The files come oldest
// first, and each is open only while its rows are due.
func inOrder(files []transcriptFile) iter.Seq[row] {
	type cursor struct {
		row  row
		next func() (row, bool)
		stop func()
	}
	return func(yield func(row) bool) {
		var open []cursor // by the time of their rows
		defer func() {
			for _, c := range open {
				c.stop()
			}
		}()
		advance := func(c cursor) {
			var ok bool
			if c.row, ok = c.next(); ok {
				at, _ := slices.BinarySearchFunc(open, c.row.time, func(c cursor, t time.Time) int { return c.row.time.Compare(t) })
				open = slices.Insert(open, at, c)
			}
		}
		for len(open) > 0 || len(files) > 0 {
			if len(files) > 0 && (len(open) == 0 || files[0].start.Before(open[0].row.time)) {
				next, stop := iter.Pull(files[0].rows())
				advance(cursor{next: next, stop: stop})
				files = files[1:]
				continue
			}
			first := open[0]
			if !yield(first.row) {
				return
			}
			open = open[1:]
			advance(first)
		}
	}
}
