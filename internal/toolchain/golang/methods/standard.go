package methods

import (
	"strings"
	"sync"
)

// IsStandard reports whether an interface in the standard library of a known release has a method of that name.
func IsStandard(name string) bool { return standardMethods()[name] }

var standardMethods = sync.OnceValue(func() map[string]bool {
	names := map[string]bool{}
	for name := range strings.FieldsSeq(standardMethodNames) {
		names[name] = true
	}
	return names
})

// TestTheStandardMethodsAreKnown names any that a toolchain adds.
const standardMethodNames = `
	Accept Add Addr AddressSize AdjustStream AfterFunc Align Alignof AppendBinary AppendStackPointer AppendText AppendUint16 AppendUint32
	AppendUint64 ArtifactDir As AssignableTo At Attr Available BaseContext Basic Begin BeginTx Bits BlockSize Bounds Bytes BytesX C CanSeq
	CanSeq2 CancelRequest ChanDir Chdir CheckCorpus CheckNamedValue Cleanup Clone Close CloseConn CloseIdleConnections CloseNotify
	CloseStream CloseWrite ColorIndexAt ColorModel ColumnConverter ColumnTypeDatabaseTypeName ColumnTypeLength ColumnTypeNullable
	ColumnTypePrecisionScale ColumnTypeScanType Columns Commit Common Comparable Compose ConnFromContext ConnState Connect ConnectionState
	ConstantTimeSum Context ContextWithTimeout Control Convert ConvertValue ConvertibleTo Cookies CoordinateFuzzing Copy CrashPath
	CryptBlocks Curve DataReader DataStart Deadline Decapsulate Decompose Decrypt Deref DeriveKeyPair DialClientConn DialFromContext
	DisableClientPriority DisableCompression DisableKeepAlives DoKeepAlives Done Double Draw Driver ECDH Elem EnableFullDuplex Enabled
	Encapsulate Encapsulator Encode Encrypt End Equal Err Error ErrorLog Errorf Eval ExactString Exec ExecContext ExpectContinueTimeout
	ExperimentalSupportFormatTag Exported ExternalRoundTrip F Fail FailNow Failed Family Fatal Fatalf Field FieldAlign FieldByIndex
	FieldByName FieldByNameFunc Fields Flag Flush FlushError Format Framer Generate GenerateKey Get GetClientConn Getenv Glob Gname GoString
	GobDecode GobEncode HTTP2Config Handle HandshakeContext HasNextResultSet Hash HashFunc Header HeaderBlockFragment HeaderEncoder
	HeadersEnded Helper Hijack ID Id IdleConnTimeout IdleTimeout Implements Import ImportFrom ImportPath In InFlight Info
	InitRuntimeCoverage Ins Int63 Is IsBoolFlag IsDir IsHTTP2NoCachedConnError IsOnCurve IsValid IsVariadic IsZero JSONOptions Join KEM Key
	Kind Label LastInsertId Len Less Level ListenErrHook LocString LocalAddr Lock Log LogValue Logf Lstat M MarkDead Marker Marshal
	MarshalBinary MarshalJSON MarshalJSONTo MarshalText MarshalXML MarshalXMLAttr MatchString MaxHeaderBytes MaxHeaderListSize
	MaxHeaderValueCount MaxResponseHeaderBytes Method MethodByName Methods ModTime Mode ModulePath Name Network NewCBCDecrypter
	NewCBCEncrypter NewCTR NewClientConn NewGCM NewPrivateKey NewPublicKey NewTimer Next NextResultSet NextRow NonceSize Now NumField NumIn
	NumInput NumMethod NumOut Obj Offsetsof Opaque Open OpenConnector OpenStream Options Out Output Outs OverflowComplex OverflowFloat
	OverflowInt OverflowUint Overhead Params Parent Peek Ping Pkg PkgPath PollFD Pop Pos Position Precision Prepare PrepareContext Public
	PublicKey PublicSuffix Push Put PutUint16 PutUint32 PutUint64 Quantize Query QueryContext RGBA RGBA64At Raw Read ReadAt ReadByte
	ReadCorpus ReadData ReadDir ReadFile ReadFrom ReadLink ReadRequestBody ReadRequestHeader ReadResponseBody ReadResponseHeader ReadRune
	ReadTimeout Readdir Reg Registered Release RemoteAddr Replace Reserve Reset ResetCoverage ResetSession ResponseHeaderTimeout Rollback
	RoundTrip RoundTripErr RowsAffected RunFuzzWorker RuntimeError ScalarBaseMult ScalarMult Scan ScanColumn Seal Seed Seek SendPingTimeout
	ServeConnFunc ServeHTTP Set SetBytes SetCookies SetDeadline SetIV SetPanicOnExit0 SetRGBA64 SetReadDeadline SetWriteDeadline Setenv
	ShutdownContext Sign SignMessage Signal Size Sizeof Skip SkipNow SkipSpace Skipf Skipped SnapshotCoverage Span Stack StackPointer Start
	StartCPUProfile StartTestLog Stat Stop StopCPUProfile StopTestLog StreamEnded String Sub Sum Sum32 Sum64 Swap Sys SysType SyscallConn
	TLSConfig TempDir Temporary Timeout Token Transform Type TypeParams Uint16 Uint32 Uint64 Uname Underlying UnencryptedNetConn Unlock
	Unmarshal UnmarshalBinary UnmarshalCompressed UnmarshalJSON UnmarshalJSONFrom UnmarshalText UnmarshalXML UnmarshalXMLAttr UnreadByte
	UnreadRune Unwrap Value Visit VisitFuncs Width WithAttrs WithGroup Write WriteAt WriteByte WriteHeader WriteProfileTo WriteRequest
	WriteResponse WriteString WriteTimeout WriteTo XORKeyStream`
