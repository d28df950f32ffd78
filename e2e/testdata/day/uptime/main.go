// Command uptime checks the company's sites.
package main

import (
	"fmt"
	"log"
	"net/http"
	"os"

	"github.com/joho/godotenv"
)

const version = "0.9.0"

func main() {
	_ = godotenv.Load() // the server has real variables instead
	if len(os.Args) != 2 {
		log.Fatal("usage: uptime check|report|alert|serve|version")
	}
	var err error
	switch os.Args[1] {
	case "check":
		fmt.Print(summary())
	case "report":
		err = report(summary())
	case "alert":
		err = alert(summary())
	case "serve":
		http.HandleFunc("GET /status", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, summary()) })
		err = http.ListenAndServe(os.Getenv("LISTEN"), nil)
	default:
		fmt.Println("uptime", version)
	}
	if err != nil {
		log.Fatal(err)
	}
}
