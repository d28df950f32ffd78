package authorship

import (
	"path/filepath"
	"testing"
	"time"
)

const disk = 8 << 20

func open(t testing.TB, path string) *Log {
	t.Helper()
	l, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.db.Close() })
	return l
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAuthorshipOutlastsARebootAndANewDeviceNumber(t *testing.T) {
	path := filepath.Join(t.TempDir(), FileName)
	l, before := open(t, path), time.Now()
	l.Add(ID{disk, 7, 1}, ID{disk, 8, 1}, ID{1, 9, 0})
	l.Vouch(ID{disk, 8, 1})
	must(t, l.Close())
	l = open(t, path)
	for name, row := range map[string]struct {
		File
		want bool
	}{
		"written":                   {File{ID: ID{disk + 16, 7, 1}}, true},
		"vouched for":               {File{ID: ID{disk, 8, 1}, Changed: before}, false},
		"its inode reused":          {File{ID: ID{disk, 7, 2}, Changed: time.Now()}, false},
		"with no generation":        {File{ID: ID{1, 9, 0}, Born: before}, true},
		"reused, with none":         {File{ID: ID{1, 9, 0}, Born: time.Now()}, false},
		"in memory, never swept":    {File{ID: ID{2, 1, 1}, Changed: time.Now(), InMemory: true}, false},
		"never written by an agent": {File{ID: ID{disk, 10, 1}, Changed: time.Now()}, false},
	} {
		if got := l.Wrote(row.File); got != row.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestAReusedInodeTakesNoMoreRoom(t *testing.T) {
	l := open(t, filepath.Join(t.TempDir(), FileName))
	l.Add(ID{1, 7, 99}, ID{disk + 1, 7, 98})
	for gen := range uint32(20) {
		l.Add(ID{disk, 7, gen + 1})
		must(t, l.Save())
	}
	l.CatchUp(ID{disk, 7, 3})
	must(t, l.Save())
	if l.meta.Entries != 4 || !l.Wrote(File{ID: ID{disk, 7, 20}}) || !l.Wrote(File{ID: ID{1, 7, 99}}) || !l.Wrote(File{ID: ID{disk + 1, 7, 98}}) {
		t.Errorf("%d entries, or another disk's file is forgotten", l.meta.Entries)
	}
}

func TestAFloodMakesTheLogStricterAndNeverBlind(t *testing.T) {
	l := open(t, filepath.Join(t.TempDir(), FileName))
	l.limit = 1000
	planted := File{ID: ID{1, 1, 1}, Changed: time.Now()}
	vouched := File{ID: ID{1, 2, 1}, Changed: time.Now()}
	inMemory := File{ID: ID{2, 3, 1}, Changed: time.Now(), InMemory: true}
	older := File{ID: ID{1, 4, 1}, Changed: time.Now().Add(-time.Hour)}
	l.Add(planted.ID)
	l.Vouch(vouched.ID)
	for ino := range uint64(5000) {
		if l.Add(ID{1, 10 + ino, 1}); ino%400 == 0 {
			must(t, l.Save())
		}
	}
	l.Swept()
	must(t, l.Save())
	if l.meta.Entries > l.limit {
		t.Errorf("%d entries", l.meta.Entries)
	}
	if !l.Wrote(planted) || !l.Wrote(inMemory) || l.Wrote(vouched) || l.Wrote(older) {
		t.Errorf("planted %v, in memory %v, vouched %v, older %v", l.Wrote(planted), l.Wrote(inMemory), l.Wrote(vouched), l.Wrote(older))
	}
}

func BenchmarkLogAnInstall(b *testing.B) {
	l, ino := open(b, filepath.Join(b.TempDir(), FileName)), uint64(0)
	for b.Loop() {
		for range 50_000 {
			ino++
			l.Add(ID{disk, ino, 1})
		}
		must(b, l.Save())
	}
}
