package graph

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"vigil/internal/support/wake"
)

const (
	// teamName is the key of the graph of shares, and the channel that announces them.
	teamName = graphName + ":team"
	// quietLimit is how long a shared server may be silent before it is pinged.
	quietLimit = 30 * time.Second
)

// Shared is a FalkorDB that a team runs, used in place of a private one.
type Shared struct {
	// URL is redis://[USER@]HOST[:PORT], or rediss:// for TLS. With the query
	// master_name=NAME[&addr=HOST:PORT...], its hosts are Sentinels.
	URL      string
	Password string
	// TLS has the authorities to trust and the client's certificate, if any.
	TLS *tls.Config
	// Box tells this machine's graph from the others on the server.
	Box string
}

// remote is a Shared that has been checked.
type remote struct {
	host string
	dial func() hiddenClient
}

// Validate checks the URL, without connecting.
func (s Shared) Validate() error {
	_, err := s.remote()
	return err
}

// remote never quotes the URL, which may hold a password by mistake.
func (s Shared) remote() (*remote, error) {
	u, err := url.Parse(s.URL)
	if err != nil || u.Hostname() == "" {
		return nil, errors.New("the graph's URL is not of the form rediss://USER@HOST:PORT")
	}
	u.Scheme = strings.Replace(u.Scheme, "falkor", "redis", 1) // as FalkorDB's own clients spell it
	if _, set := u.User.Password(); set || u.Query().Has("password") {
		return nil, errors.New("the graph's URL holds a password, which any user can read from the command line: " +
			"change that password, and put the new one in the password file")
	}
	for name := range u.Query() {
		if name != "master_name" && name != "addr" {
			return nil, fmt.Errorf("the graph's URL has the parameter %q, and takes only master_name and addr", name)
		}
	}
	var secure *tls.Config
	if u.Scheme == "rediss" {
		secure = cmp.Or(s.TLS, &tls.Config{MinVersion: tls.VersionTLS12})
	} else if s.TLS != nil {
		return nil, errors.New("a certificate was given, but the graph's URL asks for no TLS: start it with rediss://")
	}
	logging.Disable() // the client would print each failed dial, and the cause is in Status

	user := u.User.Username()
	if !u.Query().Has("master_name") {
		parsed, err := redis.ParseURL(u.String())
		if err != nil {
			return nil, fmt.Errorf("the graph's URL: %w", err)
		}
		return &remote{u.Host, func() hiddenClient {
			o := clientOptions("tcp", parsed.Addr)
			o.DB, o.Username, o.Password, o.TLSConfig = parsed.DB, user, s.Password, secure
			return redis.NewClient(o)
		}}, nil
	}
	parsed, err := redis.ParseFailoverURL(u.String())
	if err != nil {
		return nil, fmt.Errorf("the graph's URL: %w", err)
	}
	return &remote{u.Host, func() hiddenClient {
		o := clientOptions("tcp", "")
		return redis.NewFailoverClient(&redis.FailoverOptions{
			MasterName: parsed.MasterName, SentinelAddrs: parsed.SentinelAddrs, DB: parsed.DB, TLSConfig: secure,
			Username: user, Password: s.Password, SentinelUsername: user, SentinelPassword: s.Password,
			Protocol: o.Protocol, DisableIdentity: o.DisableIdentity, PoolSize: o.PoolSize, MaxRetries: o.MaxRetries,
			DialerRetries: o.DialerRetries, ContextTimeoutEnabled: o.ContextTimeoutEnabled, ReadTimeout: o.ReadTimeout,
		})
	}}, nil
}

// connectShared uses the shared server for as long as it answers and takes writes, and
// returns why that ended.
func (s *server) connectShared(ctx context.Context, loaded func()) error {
	life, end := context.WithCancelCause(ctx)
	client := reveal(s.remote.dial())
	context.AfterFunc(life, func() { _ = client.Close() }) // ends queries in flight

	// A server that has become a replica still answers pings, so the probe is a write.
	probe := func(ctx context.Context) error { return checkFormat(ctx, client, s.name) }
	news := client.Subscribe(life)
	defer news.Close()
	greeting, cancel := context.WithTimeout(life, hangLimit)
	defer cancel()
	err := news.Subscribe(greeting, teamName)
	if err == nil {
		_, err = news.Receive(greeting) // from its answer on, no announcement is missed
	}
	if err == nil {
		err = cmp.Or(prepare(greeting, client, s.name), prepare(greeting, client, teamName))
	}
	if err == nil {
		go func() { end(listen(life, s, news)) }()
		err = use(life, s, client, 0, loaded, probe)
	}
	end(err)
	return context.Cause(life)
}

// listen passes on announcements until the connection fails or goes dead.
func listen(ctx context.Context, s *server, news *redis.PubSub) error {
	for limit := quietLimit; ; {
		message, err := news.ReceiveTimeout(ctx, limit)
		timeout, failed := errors.AsType[net.Error](err)
		switch silent := errors.Is(err, os.ErrDeadlineExceeded) || failed && timeout.Timeout(); {
		case silent && limit == quietLimit:
			limit, err = hangLimit, news.Ping(ctx)
		case err == nil:
			limit = quietLimit
		}
		if err != nil {
			return fmt.Errorf("lost the connection: %w", err)
		}
		if m, ok := message.(*redis.Message); ok && m.Payload != s.name {
			wake.Up(s.announced)
		}
	}
}
