-include .env
export

bin/uptime: $(wildcard *.go)
	go build -ldflags '-s -w' -o $@ .

deploy: bin/uptime
	scp -q bin/uptime web:/srv/uptime/
	ssh web /srv/uptime/uptime version
