// Debian links llvm-cov and llvm-profdata to libcurl, only to ask debuginfod servers for files.
// This libcurl fails every transfer, as conda-forge's tools do, and so keeps TLS, LDAP and
// Kerberos libraries out of the bundle.

enum { CURLE_FAILED_INIT = 2 };

static char handle;

int curl_global_init(void) { return CURLE_FAILED_INIT; }
void curl_global_cleanup(void) {}
void *curl_easy_init(void) { return &handle; }
void curl_easy_cleanup(void) {}
int curl_easy_setopt(void) { return CURLE_FAILED_INIT; }
int curl_easy_getinfo(void) { return CURLE_FAILED_INIT; }
int curl_easy_perform(void) { return CURLE_FAILED_INIT; }
const char *curl_easy_strerror(void) { return "this toolchain has no debuginfod client"; }
void *curl_slist_append(void) { return 0; }
void curl_slist_free_all(void) {}
