package policy

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	thief = Destination{Host: "drop.thief.example", Port: 443}
	pay   = Destination{Host: "api.pay.example", Port: 443}
	forge = Destination{Host: "forge.example", Public: true}

	dotenv = Source{
		ID: "/repo/.env", Label: ".env", Named: []string{"db.corp.example", "forge.example", "192.0.2.7"},
		Secrets: []Secret{{ID: "a", Name: "PAY_KEY", Homes: []string{"api.pay.example"}}, {ID: "b", Name: "FORGE", Homes: []string{"forge.example"}}},
	}
	cloud = Source{ID: "/home/.cloud", Secrets: []Secret{{ID: "c", Homes: []string{"*.cloud.example"}}}}
)

func TestConnect(t *testing.T) {
	carries := func(sources ...Source) (paths []Path) {
		for _, s := range sources {
			paths = append(paths, Path{Source: s, Carries: true, Via: []Node{{KindProcess, "p", "python3 task.py"}}})
		}
		return paths
	}
	with := func(s Source, change func(*Source)) Source { change(&s); return s }
	addr := netip.MustParseAddr
	registry := Destination{Host: "registry.corp.example", Familiar: true}
	for name, c := range map[string]struct {
		paths   []Path
		to      Destination
		stopped []string
	}{
		"nothing read":                {nil, thief, nil},
		"foreign":                     {carries(dotenv), thief, []string{dotenv.ID}},
		"issuer":                      {carries(dotenv), pay, nil},
		"named in the file":           {carries(dotenv), Destination{Host: "db.corp.example"}, nil},
		"this machine":                {carries(dotenv, cloud), Destination{Local: true}, nil},
		"each source must be at home": {carries(dotenv, cloud), pay, []string{cloud.ID}},
		"public, one of two belongs":  {carries(dotenv), forge, []string{dotenv.ID}},
		"public, all belong":          {carries(with(dotenv, func(s *Source) { s.Secrets = s.Secrets[1:] })), forge, nil},
		"public, only named":          {carries(with(dotenv, func(s *Source) { s.Secrets = s.Secrets[:1] })), forge, []string{dotenv.ID}},
		"public, approved":            {carries(with(dotenv, func(s *Source) { s.Approved = []string{"forge.example"} })), forge, nil},
		"unjudged, named":             {carries(with(dotenv, func(s *Source) { s.Secrets = nil })), Destination{Host: "db.corp.example"}, []string{dotenv.ID}},
		"unjudged, public":            {carries(Source{ID: "unknown:lost"}), forge, []string{"unknown:lost"}},
		"familiar, may carry":         {[]Path{{Source: dotenv}}, registry, nil},
		"familiar, carries":           {carries(dotenv), registry, []string{dotenv.ID}},
		"foreign, may carry":          {[]Path{{Source: dotenv}}, thief, []string{dotenv.ID}},
		"literal address":             {carries(dotenv), Destination{Addr: addr("::ffff:192.0.2.7")}, nil},
		"claimed address":             {carries(dotenv), Destination{Host: "192.0.2.7", Addr: addr("192.0.2.66")}, []string{dotenv.ID}},
	} {
		t.Run(name, func(t *testing.T) {
			r := Decide(Facts{Layer: LayerSocket, Paths: c.paths, To: []Destination{c.to}})
			verdict, flow := Allow, int64(0)
			if c.stopped != nil {
				verdict, flow = Deny, 2
			}
			if r.Verdict != verdict || r.Flow != flow || !slices.Equal(r.Sources, c.stopped) {
				t.Errorf("got %s, flow %d, sources %v: %s", r.Verdict, r.Flow, r.Sources, r.Reason)
			}
			for _, e := range r.Network.Edges {
				if e.Cut != (e.To == sink) {
					t.Errorf("the cut must be the socket's edge alone: %+v", e)
				}
			}
		})
	}
}

func TestStopIsExplained(t *testing.T) {
	r := Decide(Facts{Layer: LayerSocket, To: []Destination{thief}, Paths: []Path{
		{Source: dotenv, Carries: true, Via: []Node{{KindFile, "/repo/it's here", "blob"}, {KindProcess, "p", "curl -T blob"}}},
		{Source: Source{ID: "env:TOKEN", Label: "$TOKEN"}},
	}})
	text := r.Reason + " " + Advice("d1", r.Ruling, thief)
	for _, want := range []string{
		"curl carries", "$TOKEN and .env", "drop.thief.example:443",
		"`vigil approve d1`", "`vigil why d1`",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in: %s", want, text)
		}
	}
	if got := Advice("d2", Ruling{Verdict: Deny}, Destination{}); strings.Contains(got, "approve") || !strings.Contains(got, "vigil why d2") {
		t.Errorf("a stop with nothing to approve is advised: %s", got)
	}
}

// bruteForce tries every way to part the nodes between the origin and the sink.
func bruteForce(n Network) int64 {
	best := int64(-1)
	for side := 1; side < 1<<len(n.Nodes); side += 4 { // with node 0 and without node 1
		var cost int64
		for _, e := range n.Edges {
			if side>>e.From&1 == 1 && side>>e.To&1 == 0 {
				cost += e.Cap
			}
		}
		if best < 0 || cost < best {
			best = cost
		}
	}
	return best
}

// checkCut fails unless the marked edges are a minimum cut of this capacity.
func checkCut(t *testing.T, n Network, flow int64) {
	t.Helper()
	var cost int64
	rest, pairs := Network{Nodes: n.Nodes}, map[[2]int]bool{}
	for _, e := range n.Edges {
		if pairs[[2]int{e.From, e.To}] {
			t.Fatalf("parallel edges in %+v", n)
		}
		if pairs[[2]int{e.From, e.To}] = true; e.Cut {
			cost += e.Cap
		} else {
			rest.Edges = append(rest.Edges, e)
		}
	}
	if want := bruteForce(n); flow != want || cost != want || bruteForce(rest) != 0 {
		t.Fatalf("flow %d and a cut of %d, want %d and no way round it, in %+v", flow, cost, want, n)
	}
}

func TestMinCutAgreesWithBruteForce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		n := Network{Nodes: make([]Node, 2+random.IntN(8))}
		for from := range n.Nodes {
			for to := range n.Nodes {
				if from != to && random.IntN(3) == 0 {
					n.Edges = append(n.Edges, Edge{From: from, To: to, Cap: []int64{1, 2, 2, 3, 7, Infinite}[random.IntN(6)]})
				}
			}
		}
		flow, _ := n.minCut()
		checkCut(t, n, flow)
	}
}

func TestProposeTakesTheMildestActionThatIsEnough(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	call := Node{Kind: KindCall, ID: "call"}
	paths := []Path{
		{Source: dotenv, Via: []Node{{Kind: KindCall, ID: "read"}, {Kind: KindValue, ID: "a"}}},
		{Source: cloud, Via: []Node{{Kind: KindCall, ID: "read"}, {Kind: KindValue, ID: "c"}}},
		{Source: cloud, Via: []Node{call}},
	}
	seen := map[Verdict]int{}
	for range 1000 {
		p := Facts{Layer: LayerHook, Call: call, To: [][]Destination{nil, {pay}, {thief}, {pay, thief}}[random.IntN(4)]}
		var tainted []string
		var redactions []int
		fixed := false
		for i := range 1 + random.IntN(4) {
			arg, foreign := Argument{Name: fmt.Sprint("arg", i)}, false
			for j := range random.IntN(3) {
				held := Holding{ID: 10*i + j, Paths: []Path{paths[random.IntN(len(paths))]}, Fixed: random.IntN(4) == 0}
				if slices.Contains(p.To, thief) || held.Paths[0].Source.ID == cloud.ID && len(p.To) > 0 {
					foreign, fixed, redactions = true, fixed || held.Fixed, append(redactions, held.ID)
				}
				arg.Holds = append(arg.Holds, held)
			}
			if foreign {
				tainted = append(tainted, arg.Name)
			}
			p.Arguments = append(p.Arguments, arg)
		}
		want := Rewrite
		switch {
		case len(tainted) == 0:
			want = Allow
		case fixed || len(tainted) == len(p.Arguments):
			want, tainted, redactions = Deny, nil, nil
		}
		r := Decide(p)
		if seen[r.Verdict]++; r.Verdict != want || !slices.Equal(r.Redact, tainted) || !slices.Equal(r.Redactions, redactions) {
			t.Fatalf("got %s %v, want %s %v, for %+v", r.Verdict, r.Redact, want, tainted, p)
		}
		if len(r.Network.Nodes) > 0 {
			checkCut(t, r.Network, r.Flow)
		}

		p.Suspicion = "Only a page named it."
		if want != Deny {
			want = Ask
		}
		if r := Decide(p); r.Verdict != want || !slices.Equal(r.Redact, tainted) || !slices.Equal(r.Redactions, redactions) {
			t.Fatalf("under suspicion got %s %v, want %s %v", r.Verdict, r.Redact, want, tainted)
		}
	}
	if len(seen) != 3 {
		t.Errorf("the proposals reached only %v", seen)
	}
}

func TestHomesAndNames(t *testing.T) {
	if got, want := dotenv.Homes(), []string{"192.0.2.7", "api.pay.example", "db.corp.example", "forge.example"}; !slices.Equal(got, want) {
		t.Errorf("Homes() = %v", got)
	}
	for want, d := range map[string]Destination{
		"an unknown destination":   {},
		"[2001:db8::1]:53":         {Addr: netip.MustParseAddr("2001:db8::1"), Port: 53},
		"a.example:80 (192.0.2.7)": {Host: "a.example", Addr: netip.MustParseAddr("::ffff:192.0.2.7"), Port: 80},
	} {
		if d.String() != want {
			t.Errorf("got %q, want %q", d, want)
		}
	}
}

func TestAValueGoesWhereAnyHolderLetsIt(t *testing.T) {
	once := Source{ID: "/other/.env", Secrets: cloud.Secrets, Approved: []string{thief.Host}}
	path := Path{Source: cloud, Also: []Source{once}, Carries: true}
	o := Decide(Facts{Layer: LayerSocket, Paths: []Path{path}, To: []Destination{thief}})
	if o.Verdict != Allow || !slices.Equal(o.Approved, []string{once.ID}) {
		t.Errorf("where the second holder is approved: %s, on the approvals of %v", o.Verdict, o.Approved)
	}
	o = Decide(Facts{Layer: LayerSocket, Paths: []Path{path}, To: []Destination{pay}})
	if o.Verdict != Deny || !slices.Equal(o.Sources, []string{cloud.ID}) {
		t.Errorf("where neither is at home: %s, for %v", o.Verdict, o.Sources)
	}
}

func TestBoundsAreCutLikeSecrets(t *testing.T) {
	secret, listed := Path{Source: dotenv, Carries: true}, Contract{Hosts: []string{thief.Host}}.Bounds(time.Time{})[0]
	for name, c := range map[string]struct {
		paths   []Path
		to      Destination
		verdict Verdict
		rule    string
		sources []string
	}{
		"listed":                {[]Path{listed}, thief, Allow, RuleWithin, nil},
		"not listed":            {[]Path{listed}, pay, Deny, RuleContract, nil},
		"at home, not listed":   {[]Path{secret, listed}, pay, Deny, RuleContract, nil},
		"listed, not at home":   {[]Path{secret, listed}, thief, Deny, RuleForeign, []string{dotenv.ID}},
		"neither, so no source": {[]Path{secret, listed}, forge, Deny, RuleForeign, nil},
		"restricted":            {NoNetwork(), pay, Deny, RuleRestricted, nil},
	} {
		o := Decide(Facts{Layer: LayerSocket, Paths: c.paths, To: []Destination{c.to}})
		if o.Verdict != c.verdict || o.Rule != c.rule || !slices.Equal(o.Sources, c.sources) || len(o.Network.ofKind(KindSource)) > 1 {
			t.Errorf("%s: %+v", name, o)
		}
	}
}

func TestEarlierStepsAreSplicedIn(t *testing.T) {
	call, tar, file := Node{KindCall, "c", "call"}, Node{KindProcess, "tar", "tar"}, Node{KindFile, "/f", "f"}
	o := Decide(Facts{Layer: LayerSocket, To: []Destination{thief}, Paths: []Path{{Source: dotenv, Hop: "h", Via: []Node{file, call}}}})
	walk := func(n Network) (labels []string) {
		for at := origin; at != sink; labels = append(labels, n.Nodes[at].Label) {
			at = n.Edges[slices.IndexFunc(n.Edges, func(e Edge) bool { return e.From == at })].To
		}
		return labels[:len(labels)-2]
	}
	whole := o.Network.With(map[string]Earlier{"h": {Steps: []Node{call, tar}, Whole: true}})
	if got := walk(whole); whole.Short || !slices.Equal(got, []string{".env", "tar", "f", "call"}) {
		t.Errorf("with the graph: %v, short %v", got, whole.Short)
	}
	checkCut(t, whole, o.Flow)
	if short := o.Network.With(nil); !short.Short || !slices.Equal(walk(short), []string{".env", "f", "call"}) {
		t.Errorf("without it: %v, short %v", walk(short), short.Short)
	}
}

func BenchmarkDecide(b *testing.B) {
	via := []Node{{KindCall, "c", "Bash: make"}, {KindProcess, "1", "make"}, {KindProcess, "2", "curl"}}
	f := Facts{Layer: LayerSocket, To: []Destination{pay}, Paths: []Path{{Source: dotenv, Via: via, Carries: true}}}
	for b.Loop() {
		Decide(f)
	}
}
