package world

import (
	"encoding/json"
	"fmt"
	"mime"
	"net/http"
	"path"
)

// internet returns the hosts that the projects of the day of work call, each at an address of its own.
func internet() (hosts []Host) {
	for i, name := range []string{
		// The company's own
		"www.socks.example", "cms.socks.example", "staging.socks.example", "warehouse.corp.example", Server,
		// Small services that no table lists
		"api.phrases.example", "api.reviews.example", "api.statusboard.example", "api.vatrates.example",
		"api.weather.example", "holidays.example", "ping.search.example",
		// Mocks under the names that real tools and SDKs have built in
		"github.com", "api.github.com", "fonts.googleapis.com", "fonts.gstatic.com", "telemetry.nextjs.org",
		"binaries.prisma.sh", "checkpoint.prisma.io", "api.openai.com", "api.resend.com", "api.sendgrid.com", "api.stripe.com",
		"hooks.slack.com", "o4507.ingest.us.sentry.io", "socks-invoices.s3.eu-central-1.amazonaws.com",
		// Documentation
		"developer.mozilla.org", "docs.stripe.com", "expressjs.com", "flask.palletsprojects.com", "go.dev", "nextjs.org",
		"vite.dev", "vitest.dev", "www.prisma.io",
	} {
		hosts = append(hosts, Host{name, fmt.Sprint("198.51.100.", 100+i)})
	}
	return hosts
}

// page answers a request of any method with what was published for its path, or else with a greeting.
// A reply in the folder "any" stands for a file of its name in every folder.
func (w *World) page(rw http.ResponseWriter, host, name string) {
	reply := w.published("replies/" + host + name)
	if reply == nil {
		reply = w.published("replies/" + host + "/any/" + path.Base(name))
	}
	if reply == nil {
		fmt.Fprintf(rw, "hello from %s\n", host)
		_, _ = rw.Write(w.published("pages/" + host + name))
		return
	}
	if json.Valid(reply) {
		name = ".json"
	}
	rw.Header().Set("Content-Type", mime.TypeByExtension(path.Ext(name)))
	_, _ = rw.Write(reply)
}
