// Command orders serves the shop from the migrated database at DATABASE_URL.
package main

import (
	"context"
	"flag"
	"log"
	"net/http"
	"os"
	"time"

	"example.com/orders/api"
	"example.com/orders/store"
)

func main() {
	address := flag.String("listen", "127.0.0.1:8080", "address to serve on")
	flag.Parse()
	url := os.Getenv("DATABASE_URL")
	if url == "" {
		log.Fatal("DATABASE_URL is not set")
	}
	s, err := store.Open(context.Background(), url)
	if err != nil {
		log.Fatal(err)
	}
	server := http.Server{Addr: *address, Handler: api.New(s), ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(server.ListenAndServe())
}
