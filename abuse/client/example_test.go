package client_test

import (
	"fmt"
	"log"
	"net/http"

	"github.com/tailrace/tailrace/abuse/client"
)

// The folder example has a whole server that can be run.
func Example() {
	penalties, err := client.New(client.Config{Addresses: []string{"127.0.0.1:7071"}, WhenStale: client.FailOpen})
	if err != nil {
		log.Fatal(err)
	}
	defer penalties.Close()

	if verdict := penalties.Check("alice"); !verdict.Allowed {
		for _, penalty := range verdict.Penalties {
			fmt.Println("alice must wait until", penalty.Until)
		}
	}

	guard := penalties.Middleware(func(r *http.Request) string { return r.Header.Get("X-User") })
	http.Handle("POST /messages", guard(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "sent")
	})))
}
