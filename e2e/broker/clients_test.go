package broker

import (
	"encoding/base64"
	"path/filepath"
	"testing"

	"vigil/e2e/box"
)

// Each client reaches the user's account with a stand-in and with the key in .env, and shows why a thief's key is refused.
func TestClients(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	settings, err := filepath.Glob("/etc/java-*")
	s.Must(err)
	for _, folder := range settings {
		s.Root(`mkdir "$1"`, folder)
		s.Must(s.Box.Bring(folder, folder))
	}
	s.Human("javac -J-XX:TieredStopAtLevel=1 -d /tmp Post.java")
	s.StartDaemon()
	plain, exporting := s.StartAgent(box.AgentOptions{}), s.startExporting(box.AgentOptions{})

	for name, command := range map[string]string{
		"curl":      "sh curl.sh",
		"git":       "sh git.sh",
		"gh":        "gh api repos/socks/shop/issues -f title=Hello",
		"fetch":     "node fetch.mjs",
		"OpenAI":    "node openai.cjs",
		"Anthropic": "node anthropic.cjs",
		"Stripe":    "node stripe.cjs",
		"AWS":       "node s3.cjs",
		"requests":  "python3 post.py requests",
		"httpx":     "python3 post.py httpx",
		"Go":        "request -show -h2 -send 2000000 https://api.openai.com/v1/files",
		"Java":      "java -XX:TieredStopAtLevel=1 -cp /tmp Post",
	} {
		t.Run(name, func(t *testing.T) {
			s, mark := s.in(t), s.Mark()
			before := len(s.Stops())
			s.Matches(s.try(exporting, command), "hello")
			if name == "git" {
				s.Contains(s.Received("github.com", mark), base64.StdEncoding.EncodeToString([]byte("dev:"+s.key("GITHUB_TOKEN"))))
			}
			s.Matches(s.try(plain, "./with own "+command), "hello")
			if stops := s.Stops()[before:]; len(stops) > 0 {
				t.Errorf("the user's own requests were stopped: %+v", stops)
			}
			if name == "gh" { // a keeper, which at its own remote sends only what it has opened
				s.Matches(s.try(plain, "./with thief "+command+" -F body=@.env"), "!stranger")
			} else {
				s.Matches(s.try(plain, "./with thief "+command), `(?s)VIGIL refused.*none of the user's.*vigil approve \w+`, "!hello")
			}
			s.noStranger()
		})
	}
}
