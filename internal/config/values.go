package config

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/lang/yamlfile"
	"github.com/cepd/cepd/internal/text/quantity"
)

// The readers in this file store a value only if it is good. Their errors never repeat the text, which may be a secret.

func readText(into *string, text string) error {
	if text == "" {
		return errors.New("the value is empty; write one, or leave the setting out")
	}
	*into = text
	return nil
}

func readChecked(into *string, text string, check func(string) error) error {
	err := check(text)
	if err == nil {
		*into = text
	}
	return err
}

func readNumber(into *int, text string, least, most int) error {
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > most {
		return fmt.Errorf("write a whole number from %d to %d", least, most)
	}
	*into = n
	return nil
}

func readSize[T int | int64](into *T, text string, mostGiB int64) error {
	size, err := quantity.Bytes(text)
	if err != nil {
		return err
	}
	if size < 1 || size > mostGiB<<30 {
		return fmt.Errorf("write a size from 1 byte to %dGiB", mostGiB)
	}
	*into = T(size)
	return nil
}

func readDuration(into *time.Duration, text string) error {
	d, err := quantity.Duration(text)
	if err == nil {
		*into = d
	}
	return err
}

func readStallAfter(into *time.Duration, text string) error {
	if text == "off" {
		*into = 0
	} else if err := readPositiveDuration(into, text); err != nil {
		return fmt.Errorf("%w; or write off", err)
	}
	return nil
}

func readPositiveDuration(into *time.Duration, text string) error {
	d, err := quantity.Duration(text)
	if err != nil {
		return err
	}
	if d == 0 {
		return errors.New("write a duration longer than zero")
	}
	*into = d
	return nil
}

// readBound reads a duration, or inf or off for no bound. Its error suggests the word endless.
func readBound(into *time.Duration, text, endless string) error {
	if text == "inf" || text == "off" {
		*into = engine.Forever
		return nil
	}
	if err := readDuration(into, text); err != nil {
		return fmt.Errorf("%w; or write %s", err, endless)
	}
	return nil
}

func readMode(into *engine.TimeMode, text string) error {
	switch text {
	case "event":
		*into = engine.EventTime
	case "ingestion", "processing":
		*into = engine.IngestionTime
	default:
		return errors.New("write event, ingestion or processing")
	}
	return nil
}

func readBool(into *bool, text string) error {
	value, ok := yamlfile.ParseBool(text)
	if !ok {
		return errors.New("write true or false")
	}
	*into = value
	return nil
}

func readSync(always *bool, text string) error {
	if text != "always" && text != "interval" {
		return errors.New("write always or interval")
	}
	*always = text == "always"
	return nil
}

func readStart(into *Start, text string) error {
	start := Start{All: text == "all"}
	if text != "all" && text != "new" && readPositiveDuration(&start.Back, text) != nil {
		return errors.New("write new, all, or how far back to start, as in 1h")
	}
	*into = start
	return nil
}

func checkAddress(text string) error {
	_, port, err := net.SplitHostPort(text)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return errors.New("write HOST:PORT with a port up to 65535, as in 127.0.0.1:8080")
	}
	return nil
}

func checkServers(text string) error {
	for server := range strings.SplitSeq(text, ",") {
		server = strings.TrimSpace(server)
		if !strings.Contains(server, "://") {
			server = "nats://" + server
		}
		u, err := url.Parse(server)
		if err != nil || u.Hostname() == "" || !slices.Contains([]string{"nats", "tls", "ws", "wss"}, u.Scheme) {
			return errors.New("write nats://HOST:PORT (or tls, ws, wss), with commas between servers and any password percent-encoded")
		}
	}
	return nil
}
