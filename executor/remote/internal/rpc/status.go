package rpc

import (
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/assay-build/assay/executor/remote/internal/wire"
)

// Code is a gRPC status code.
type Code int64

// The codes, in the order of their numbers.
const (
	OK Code = iota
	Canceled
	Unknown
	InvalidArgument
	DeadlineExceeded
	NotFound
	AlreadyExists
	PermissionDenied
	ResourceExhausted
	FailedPrecondition
	Aborted
	OutOfRange
	Unimplemented
	Internal
	Unavailable
	DataLoss
	Unauthenticated
)

func (c Code) String() string {
	names := strings.Split("ok,cancelled,unknown error,invalid argument,deadline exceeded,not found,already exists,permission denied,"+
		"resource exhausted,failed precondition,aborted,out of range,unimplemented,internal error,unavailable,data loss,unauthenticated", ",")
	if c < 0 || int(c) >= len(names) {
		return "status " + strconv.FormatInt(int64(c), 10)
	}
	return names[c]
}

// Error is a status other than OK. Its message holds no header's value.
type Error struct {
	Code    Code
	Message string
	// RetryAfter is the delay that the server asked for, if any.
	RetryAfter time.Duration
}

func (e *Error) Error() string { return strings.TrimSuffix(e.Code.String()+": "+e.Message, ": ") }

// CodeOf returns OK for nil, and Canceled for an error that is not a status.
func CodeOf(err error) Code {
	if status, ok := errors.AsType[*Error](err); ok {
		return status.Code
	} else if err != nil {
		return Canceled
	}
	return OK
}

// Status turns a google.rpc.Status into an *Error, or nil.
func (c *Conn) Status(status wire.Message) error {
	if status.Int(1) == int64(OK) {
		return nil
	}
	return &Error{Code: Code(status.Int(1)), Message: c.Printable(status.Text(2)), RetryAfter: retryDelay(status)}
}

func retryDelay(status wire.Message) time.Duration {
	for detail := range status.All(3) {
		if strings.HasSuffix(detail.Text(1), "/google.rpc.RetryInfo") {
			delay := detail.Get(2).Get(1)
			return time.Duration(delay.Int(1))*time.Second + time.Duration(delay.Int(2))
		}
	}
	return 0
}

// trailer reads the status that ends a call.
func (c *Conn) trailer(h http.Header) error {
	code, err := strconv.ParseInt(h.Get("Grpc-Status"), 10, 32)
	if err != nil {
		return &Error{Code: Unavailable, Message: "the answer ended without a status"}
	} else if Code(code) == OK {
		return nil
	}
	message := h.Get("Grpc-Message")
	if decoded, err := url.PathUnescape(message); err == nil {
		message = decoded
	}
	details, _ := base64.RawStdEncoding.DecodeString(strings.TrimRight(h.Get("Grpc-Status-Details-Bin"), "=")) // They are optional.
	return &Error{Code: Code(code), Message: c.Printable(message), RetryAfter: retryDelay(details)}
}

// notGRPC gives the answer of a proxy or a web server the code that gRPC assigns to it.
func notGRPC(status int) error {
	code := Unknown
	switch status {
	case http.StatusUnauthorized:
		code = Unauthenticated
	case http.StatusForbidden:
		code = PermissionDenied
	case http.StatusNotFound:
		code = Unimplemented
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		code = Unavailable
	}
	return &Error{Code: code, Message: "the answer is not gRPC (HTTP status " + strconv.Itoa(status) + ")"}
}

// Printable makes a server's words one short line, without the headers' values:
// a server may quote the key that it refuses.
func (c *Conn) Printable(text string) string {
	const limit = 300
	for _, secret := range c.secrets {
		text = strings.ReplaceAll(text, secret, "[redacted]")
	}
	runes := []rune(strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !strconv.IsPrint(r) }), " "))
	if len(runes) > limit {
		return string(runes[:limit]) + "..."
	}
	return string(runes)
}
