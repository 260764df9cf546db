// Checks two checkpoints and their proofs, given as JSON on standard input, with Go's transparency-log packages.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

func must(what string, err error) {
	if err != nil {
		log.Fatal(what, ": ", err)
	}
}

func open(text string, verifier note.Verifier) (size int64, root tlog.Hash) {
	opened, err := note.Open([]byte(text), note.VerifierList(verifier))
	must("signature", err)
	var origin, encoded string
	_, err = fmt.Sscanf(opened.Text, "%s\n%d\n%s\n", &origin, &size, &encoded)
	must("checkpoint", err)
	root, err = tlog.ParseHash(encoded)
	must("root", err)
	return
}

func main() {
	var given struct {
		Key, Earlier, Later string
		Consistency         tlog.TreeProof
		Entries             [][]byte
		Inclusions          []tlog.RecordProof
	}
	must("input", json.NewDecoder(os.Stdin).Decode(&given))
	verifier, err := note.NewVerifier(given.Key)
	must("key", err)
	oldSize, oldRoot := open(given.Earlier, verifier)
	size, root := open(given.Later, verifier)
	must("consistency", tlog.CheckTree(given.Consistency, size, root, oldSize, oldRoot))
	for index, entry := range given.Entries {
		must("inclusion", tlog.CheckRecord(given.Inclusions[index], size, root, int64(index), tlog.RecordHash(entry)))
	}
	fmt.Println(size, "events")
}
