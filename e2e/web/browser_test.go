package web

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/cdp"
	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/proto"
	"golang.org/x/sys/unix"

	"vigil/e2e/box"
	"vigil/e2e/space"
)

type dialer struct{ *space.Space }

func (d dialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	return d.Dial(ctx, network, address)
}

// startBrowser runs headless Chromium on the box's network.
func (m site) startBrowser() *rod.Browser {
	inside, err := space.New(0)
	m.Must(err)
	m.T.Cleanup(inside.Close)
	network, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", m.Box.Daemon.PIDs()[0]))
	m.Must(err)
	defer network.Close()
	m.Must(inside.Do(func() error { return unix.Setns(int(network.Fd()), unix.CLONE_NEWNET) }))

	dir, err := os.MkdirTemp("", "chromium")
	m.Must(err)
	// A box takes root, and as root Chromium has no sandbox.
	cmd := exec.Command("chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-quic", "--no-first-run",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-proxy-server", "--hide-scrollbars",
		"--remote-debugging-port=0", "--user-data-dir="+dir)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "TMPDIR=" + dir}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	m.Must(inside.Do(cmd.Start))
	m.T.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
		box.Eventually(func() bool { return os.RemoveAll(dir) == nil })
	})

	var where []string // a port and a path
	for range 4 {
		box.Eventually(func() bool {
			text, _ := os.ReadFile(filepath.Join(dir, "DevToolsActivePort"))
			where = strings.Fields(string(text))
			return len(where) == 2
		})
	}
	if len(where) != 2 {
		m.T.Fatal("Chromium did not start")
	}
	socket := &cdp.WebSocket{Dialer: dialer{inside}}
	m.Must(socket.Connect(m.T.Context(), "ws://127.0.0.1:"+where[0]+where[1], nil))
	browser := rod.New().Client(cdp.New().Start(socket)).NoDefaultDevice()
	m.Must(browser.Connect())
	return browser
}

// tab is one page in the browser.
type tab struct {
	*testing.T
	page *rod.Page
}

// open shows an address. The test fails if the page throws, breaks its own content
// policy, opens a dialog or asks anything of another server.
func open(t *testing.T, browser *rod.Browser, address string) tab {
	page := browser.WithPanic(func(err any) { t.Helper(); t.Fatal(err) }).MustPage().Timeout(2 * box.Patience())
	page.MustSetViewport(1440, 950, 1, false)
	var mu sync.Mutex
	var faults []string
	fault := func(format string, args ...any) {
		mu.Lock()
		defer mu.Unlock()
		faults = append(faults, fmt.Sprintf(format, args...))
	}
	own, _, _ := strings.Cut(address, "#")
	go page.EachEvent(
		func(e *proto.RuntimeExceptionThrown) { fault("threw %s", e.ExceptionDetails.Exception.Description) },
		func(e *proto.PageJavascriptDialogOpening) { fault("opened a dialog: %s", e.Message) },
		func(e *proto.LogEntryAdded) {
			if e.Entry.Source == proto.LogLogEntrySourceSecurity {
				fault("broke its policy: %s", e.Entry.Text)
			}
		},
		func(e *proto.NetworkRequestWillBeSent) {
			if !strings.HasPrefix(e.Request.URL, own) && !strings.HasPrefix(e.Request.URL, "data:") {
				fault("fetched %s", e.Request.URL)
			}
		},
	)()
	t.Cleanup(func() {
		_ = page.Close()
		mu.Lock()
		defer mu.Unlock()
		for _, text := range faults {
			t.Error("the page", text)
		}
	})
	page.MustNavigate(address)
	return tab{t, page}
}

// text is the text of all that matches a selector, with its white space evened out.
func (t tab) text(selector string) string {
	found, err := t.page.Eval(`s => [...document.querySelectorAll(s)].map(e => e.innerText ?? e.textContent).join(" ")`, selector)
	if err != nil {
		return err.Error() // a page that is loading is asked again
	}
	return strings.Join(strings.Fields(found.Value.Str()), " ")
}

func (t tab) until(selector, wanted string, holds func(text string) bool) {
	t.Helper()
	if !box.Eventually(func() bool { return holds(t.text(selector)) }) {
		t.Fatalf("%s should %s, but is %q\nthe page: %s", selector, wanted, t.text(selector), t.text("body"))
	}
}

// shows waits until the parts are there, in this order.
func (t tab) shows(selector string, parts ...string) {
	t.Helper()
	t.until(selector, fmt.Sprintf("show %q", parts), func(text string) (found bool) {
		for _, part := range parts {
			if _, text, found = strings.Cut(text, part); !found {
				return false
			}
		}
		return true
	})
}

func (t tab) lacks(selector, part string) {
	t.Helper()
	t.until(selector, fmt.Sprintf("lack %q", part), func(text string) bool { return !strings.Contains(text, part) })
}

func (t tab) click(selector, text string) {
	t.Helper()
	t.shows(selector, text)
	t.page.MustElementByJS(`(s, text) => [...document.querySelectorAll(s)].find(e => e.textContent.includes(text))`, selector, text).MustClick()
}

func (t tab) fill(selector, text string) {
	t.Helper()
	t.page.MustElement(selector).MustSelectAllText().MustInput(text)
}

func (t tab) choose(label, option string) {
	t.Helper()
	t.page.MustElement(fmt.Sprintf("select[aria-label=%q]", label)).MustSelect(option)
}

func (t tab) press(keys ...input.Key) {
	t.Helper()
	t.page.Keyboard.MustType(keys...)
}

func (t tab) style(selector, property string) string {
	return t.page.MustEval(`(s, p) => getComputedStyle(document.querySelector(s))[p]`, selector, property).Str()
}

func (t tab) fits() {
	t.Helper()
	if t.page.MustEval(`() => [...document.querySelectorAll("html, main, .detail")].some(e => e.scrollWidth > e.clientWidth)`).Bool() {
		t.Error("something pushes the page aside")
	}
}

func (t tab) prefer(scheme string) {
	features := []*proto.EmulationMediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	if err := (proto.EmulationSetEmulatedMedia{Features: features}).Call(t.page); err != nil {
		t.Fatal(err)
	}
}

// photograph saves the page in light and dark, if the flag asks for that.
func (t tab) photograph(name string) {
	if *screenshots == "" {
		return
	}
	t.page.MustSetViewport(1440, 950, 1.5, false).Mouse.MustMoveTo(0, 0)
	for _, scheme := range []string{"dark", "light"} {
		t.prefer(scheme)
		t.page.MustScreenshot(filepath.Join(*screenshots, name+"-"+scheme+".png"))
	}
}
