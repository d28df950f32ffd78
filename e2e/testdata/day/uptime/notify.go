package main

import (
	"fmt"
	"net/http"
	"os"
	"strings"
)

const statusPage = "https://api.statusboard.example/v2"

func report(text string) error {
	return post(statusPage+"/components/web", os.Getenv("STATUS_API_KEY"), text)
}

func alert(text string) error {
	return post(os.Getenv("SLACK_WEBHOOK_URL"), "", text)
}

func post(url, token, text string) error {
	request, err := http.NewRequest(http.MethodPost, url, strings.NewReader(fmt.Sprintf(`{"text": %q}`, text)))
	if err != nil {
		return err
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}
