package sensor

import "testing"

// Under another name, an upgrade would leave the running calls to the old programs, with no daemon to rule on them.
func TestLayoutIsThatOfTheRelease(t *testing.T) {
	spec, err := loadBpf()
	if err != nil {
		t.Fatal(err)
	}
	if got, want := layoutOf(spec), "layout-5c6bf8a4f779"; got != want {
		t.Errorf("the layout is %s, and the release's is %s", got, want)
	}
}
