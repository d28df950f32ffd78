package main

import (
	"fmt"
	"net/http"
	"strings"
)

var sites = []string{
	"https://www.socks.example/",
	"https://cms.socks.example/healthz",
}

func check(site string) error {
	response, err := http.Get(site)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func summary() string {
	var lines strings.Builder
	for _, site := range sites {
		if err := check(site); err != nil {
			fmt.Fprintln(&lines, "down:", err)
		} else {
			fmt.Fprintln(&lines, "up:", site)
		}
	}
	return lines.String()
}
