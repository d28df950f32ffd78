package exports

import (
	"encoding/hex"
	"encoding/pem"
	"strings"
	"testing"
	"time"

	"github.com/pavlo-v-chernykh/keystore-go/v4"

	"vigil/e2e/box"
)

func TestAgentIsTold(t *testing.T) {
	m := newDesk(t)
	m.session(box.AgentOptions{Hooks: true, Env: m.shell()[:2]})
	m.Matches(m.run("true"), "withholds .*DEPLOY_TOKEN", "!stand-in")
	m.Matches(m.run("false"), "withholds .*DEPLOY_TOKEN", `stand-ins for GITHUB_TOKEN.*GITHUB_TOKEN=\$GITHUB_TOKEN COMMAND`)
	m.Matches(m.run("false"), "!VIGIL")
	m.Matches(m.run(`python3 -c 'import os; os.environ["DEPLOY_TOKEN"]' 2>&1 | tail -1`), "withholds .*DEPLOY_TOKEN")
	m.Matches(m.run("echo 401 Unauthorized; false"), "stand-ins for GITHUB_TOKEN", "NETRC=/home/dev/.netrc")

	// A file that is made from the environment
	const write = `python3 -c 'import os; open("settings.out", "w").write(os.environ["GITHUB_TOKEN"])'`
	m.Matches(m.run(write), "/home/dev/shop/settings.out now holds VIGIL's stand-in for GITHUB_TOKEN")
	m.Matches(m.run("GITHUB_TOKEN=$GITHUB_TOKEN "+write+"; env >listing.out"), "!now holds")
	m.Matches(m.Human("cat settings.out; grep _TOKEN listing.out"), "^"+m.fill("ghp_{{.GITHUB}}"), m.Secret("NEW"), "!VIGIL0")

	// A container, and a deployment
	m.Human(`mkdir ~/bin && cp /bin/true ~/bin/docker && printf '#!/bin/sh\n~/bin/docker run -e GITHUB_TOKEN bot\n' >start && chmod +x start`)
	m.Matches(m.run("./start"), "docker ran with stand-ins for GITHUB_TOKEN\\.")
	m.Matches(m.run("~/bin/docker ps"), "!VIGIL")
	m.Matches(m.run("/bin/true deploy"), "true ran with stand-ins for GITHUB_TOKEN\\.")

	// A yes gives the project's programs the real value, at once.
	m.Human("vigil approve --join DEPLOY_TOKEN")
	m.Matches(m.run("./show"), "DEPLOY_TOKEN is real")

	for _, secret := range []string{"GITHUB", "NEW", "CI", "STRIPE"} {
		m.Matches(m.Root(`grep -rlF "$1" /run/vigil /var/lib/vigil || true`, m.Secret(secret)), "^$")
	}
}

func TestNetrcAndSettings(t *testing.T) {
	m := newDesk(t)
	m.Human(`echo '//registry.corp.example/other/:_authToken=${DEPLOY_TOKEN}' >>~/.npmrc`)
	m.session(box.AgentOptions{Env: m.shell()[:2]})
	m.Matches(m.run("./show"), "DEPLOY_TOKEN is real")

	m.session(box.AgentOptions{})
	const fetch = `python3 -c 'import requests
for host in "ci.corp.example", "docs.example": print(requests.get("https://" + host, timeout=20).text)'`
	m.Matches(m.run(fetch), "hello from ci.corp.example", "hello from docs.example")
	m.Contains(m.Received("ci.corp.example", 0), m.fill(`{{print "dev:" .CI | base64}}`))
	// A login changes the file under a running agent.
	m.Human(m.fill(`printf '# was {{.CI}}\nmachine ci.corp.example\n\tlogin dev\n\tpassword {{secret "LOGIN" 36}}\n' >~/.netrc`))
	m.Matches(m.run(fetch+`; cat "$NETRC"`), "hello from docs.example", "!"+m.Secret("CI"), "!"+m.Secret("LOGIN"))
	m.Contains(m.Received("ci.corp.example", 0), m.fill(`{{print "dev:" .LOGIN | base64}}`))
	// The broker could not swap this one.
	m.Human(m.fill(`echo 'default login dev password {{secret "ANY" 36}}' >>~/.netrc`))
	m.Matches(m.run(`echo "netrc is ${NETRC-unset}"`), "netrc is unset")
}

// javaStore returns, in hexadecimal, one in JKS that holds a certificate.
func javaStore(m *desk, certificate, password string) string {
	block, _ := pem.Decode([]byte(certificate))
	store, text := keystore.New(), new(strings.Builder)
	m.Must(store.SetTrustedCertificateEntry("own", keystore.TrustedCertificateEntry{
		CreationTime: time.Now(), Certificate: keystore.Certificate{Type: "X509", Content: block.Bytes},
	}))
	m.Must(store.Store(text, []byte(password)))
	return hex.EncodeToString([]byte(text.String()))
}

func TestPersonsAuthoritiesStay(t *testing.T) {
	m := newDesk(t)
	system := m.Human("cksum /etc/ssl/certs/ca-certificates.crt")
	const authority = `for n in %s; do openssl req -config /dev/null -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=$n ` +
		`-keyout /dev/null -out ~/$n.pem 2>/dev/null; done`
	m.Human(strings.Replace(authority, "%s", "of-node of-git of-java", 1) + `; git config --global http.sslCAInfo '~/of-git.pem'
		openssl pkcs12 -export -nokeys -in ~/of-java.pem -passout pass:x -out ~/unreadable.p12`)
	m.Human("echo " + javaStore(m, m.Human("cat ~/of-java.pem"), "secret-word") + " | busybox xxd -r -p >~/java.jks")
	m.session(box.AgentOptions{})
	m.run(strings.Replace(authority, "%s", "of-agent", 1))

	const options = "JAVA_TOOL_OPTIONS=-Xmx1g -Djavax.net.ssl.trustStorePassword=secret-word -Djavax.net.ssl.trustStore=/home/dev/"
	m.session(box.AgentOptions{Env: []string{"CURL_CA_BUNDLE=/home/dev/of-node.pem", "PIP_CERT=/home/dev/of-agent.pem", options + "java.jks"}})
	m.Matches(m.run(`openssl crl2pkcs7 -nocrl -certfile "$GIT_SSL_CAINFO" | openssl pkcs7 -print_certs -noout`),
		"VIGIL broker", "of-node", "of-git", "of-java", "!of-agent")
	m.Matches(m.run(`echo "$JAVA_TOOL_OPTIONS"; grep -ac of-java "${JAVA_TOOL_OPTIONS##*=}"`), `^-Xmx1g .*trustStore=/run/vigil/broker/\S+\n1`)
	m.Matches(m.run("curl -sS https://docs.example/"), "hello from docs.example")

	m.session(box.AgentOptions{Env: []string{options + "unreadable.p12"}})
	m.Matches(m.run(`echo "$JAVA_TOOL_OPTIONS"`), "!/run/vigil")
	m.Contains(m.Human("cksum /etc/ssl/certs/ca-certificates.crt"), system)
}

func TestWhenItCannotBeSet(t *testing.T) {
	m := newDesk(t)
	exported := strings.Join(m.shell(), " ")
	m.Matches(m.Human(exported+" vigil run --call -- ./show 2>&1"), "withheld .*DEPLOY_TOKEN", "DEPLOY_TOKEN is unset", "GITHUB_TOKEN is other", trusts)
	// A launcher may be starting a client, which needs its own key.
	m.Matches(m.Human(exported+" vigil run -- sh -c './show; true'"), "GITHUB_TOKEN is real", trusts)
	m.Matches(m.Human("echo './show; vigil status; python3 ~/fetch.py https://docs.example/; true' | "+exported+" vigil run -- bash 2>&1"),
		"DEPLOY_TOKEN is real", "keep its own environment: it is an interactive shell", "!hello from")

	m.session(box.AgentOptions{Hooks: true, Env: m.shell()[:2]})
	m.KillDaemon()
	m.Matches(m.run("python3 ~/fetch.py https://api.github.com/user GITHUB_TOKEN"), "daemon", "!401")
	m.StartDaemon()
	m.Matches(m.run("python3 ~/fetch.py https://api.github.com/user GITHUB_TOKEN; ./show"),
		"hello from api.github.com", "GITHUB_TOKEN is other")
}
