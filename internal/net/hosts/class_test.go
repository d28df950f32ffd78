package hosts

import (
	"fmt"
	"strings"
	"testing"
)

func TestClasses(t *testing.T) {
	classes := NewClasses(Table{
		Public:   []string{"s3.*.Cloud.example", "cdn.tailwindcss.com"},
		Shared:   []string{"mail.example"},
		DeadEnds: []DeadEnds{{Hosts: []string{"Fonts.corp.example."}}},
	}, []string{"api.pay.example", "*.index.example", "{label}.*.amazonaws.com", "{label}.googleapis.com"})
	for want, list := range map[Class]string{
		Public: `github.com API.GitHub.com. s3.eu.cloud.example a.b.S3.eu.cloud.example. s3.eu-west-1.amazonaws.com
			docs.google.com www.googleapis.com sheets.googleapis.com gmail.googleapis.com cdn.tailwindcss.com`,
		Shared:  "mail.example smtp.mail.example api.pay.example a.b.index.example sqs.eu-west-1.amazonaws.com vision.googleapis.com",
		DeadEnd: "fonts.googleapis.com FONTS.gstatic.com. nodejs.org binaries.prisma.sh telemetry.nextjs.org fonts.corp.example",
		Own: `s3.cloud.example xs3.eu.cloud.example notgithub.com github.com.corp.example com 192.0.2.7 index.example x.api.pay.example
			db.c1.eu-west-1.rds.amazonaws.com sqs.*.amazonaws.com data.nodejs.org nodejs.org.thief.example data.fonts.corp.example`,
	} {
		for host := range strings.FieldsSeq(list) {
			if got := classes.Of(host); got != want {
				t.Errorf("%s is %v, want %v", host, got, want)
			}
		}
	}
}

func TestNoHostThatAStrangerCanReadIsADeadEnd(t *testing.T) {
	if err := Builtin().Validate(); err != nil {
		t.Error(err)
	}
	classes := NewClasses(Table{}, nil)
	for host, why := range map[string]string{
		"telemetry.go.dev": "publishes its reports", "go.dev": "shares programs", "www.google.com": "fetches URLs",
		"www.google-analytics.com": "takes anyone's id", "dc.services.visualstudio.com": "takes anyone's key",
		"storage.googleapis.com": "has anyone's buckets", "release-assets.githubusercontent.com": "counts anyone's downloads",
		"loot.blob.core.windows.net": "is anyone's", "thief.github.io": "is anyone's", "": "is unknown",
	} {
		if classes.Of(host) == DeadEnd {
			t.Errorf("%q is a dead end, but %s", host, why)
		}
	}
}

func TestCheckPattern(t *testing.T) {
	for says, patterns := range map[string]string{
		"":                "a.example *.a.example *.internal sts.*.a.example {label}.*.amazonaws.com {label}.googleapis.com *.ddb.*.amazonaws.com",
		"not a host name": "* a.* https://a.example a*.example x{label}.a.example *.*.a.example",
		"anyone can get":  "*.com *.github.io {label}.github.io api.{label}.com {label} *.googleapis.com {label}.s3.*.amazonaws.com",
	} {
		for pattern := range strings.FieldsSeq(patterns) {
			if err := CheckPattern(pattern); (err == nil) != (says == "") || err != nil && !strings.Contains(err.Error(), says) {
				t.Errorf("%s: got %v, want %q", pattern, err, says)
			}
		}
	}
}

func BenchmarkClasses(b *testing.B) {
	for _, size := range []int{10, 100_000} {
		var shared []string
		for i := range size {
			shared = append(shared, fmt.Sprintf("api.service%d.com", i))
		}
		classes := NewClasses(Table{}, shared)
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				classes.Of("api.service7.com")
			}
		})
	}
}
