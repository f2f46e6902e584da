// bin/ponyc: starts libexec/ponyc with the default options that libexec/ponyc.rules gives.
// ponyc reads no configuration, so a sysroot or a CPU can only reach it as a flag.
//
// The rules file is a version line, then one statement a line, its words parted by spaces:
//
//   rule                       starts a rule; a condition that fails skips the rest of it
//   option NAME PATTERN...     condition: the user's value for NAME matches; `-` matches no value
//   missing FILE... in DIR...  condition: one of the files is in none of the folders
//   add NAME VALUE             passes NAME=VALUE, unless the user or an earlier rule set NAME
//   replace NAME VALUE         changes the user's value for NAME
//   warn WORD...               prints a warning
//
// `*` in a PATTERN or DIR stands for any text. A VALUE may start with `{bundle}`.
//
// `ponyc --print-defaults [OPTION]...` prints the options that it would add, and starts nothing.

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_WORDS = 64, MAX_LINE = 4096, EXIT_LAUNCHER = 125 };

static const char RULES_VERSION[] = "ponypack-launcher 1\n";
static const char BUNDLE_MARK[] = "{bundle}";

static _Noreturn void fail(const char *subject, const char *reason) {
  fprintf(stderr, "ponyc: %s: %s\nThe toolchain is damaged; `ponypack repair` restores it.\n",
          subject, reason);
  exit(EXIT_LAUNCHER);
}

static char *join(const char *first, const char *second, const char *third) {
  char *joined = malloc(strlen(first) + strlen(second) + strlen(third) + 1);
  if (!joined)
    fail("launcher", strerror(errno));
  return strcat(strcat(strcpy(joined, first), second), third);
}

// Gives bundle_root, host_has, start and COMPILER.
#include "posix.h"

struct arguments {
  char **words;
  int count;
};

static bool matches(const char *pattern, const char *text) {
  if (*pattern == '*')
    return matches(pattern + 1, text) || (*text && matches(pattern, text + 1));
  return *pattern == *text && (!*text || matches(pattern + 1, text + 1));
}

// As in ponyc, the last value of a repeated option counts.
static const char *value_of(struct arguments given, const char *name) {
  const char *value = NULL;
  size_t length = strlen(name);
  for (int i = 0; i < given.count; i++) {
    const char *word = given.words[i];
    if (strncmp(word, name, length) != 0)
      continue;
    if (word[length] == '=')
      value = word + length + 1;
    else if (word[length] == '\0')
      value = i + 1 < given.count ? given.words[i + 1] : "";
  }
  return value;
}

static void replace(struct arguments user, const char *name, const char *value) {
  const char *old = value_of(user, name);
  for (int i = 0; old && i < user.count; i++) {
    if (user.words[i] == old)
      user.words[i] = join(value, "", "");
    else if (value_of((struct arguments){user.words + i, 1}, name) == old)
      user.words[i] = join(name, "=", value);
  }
}

static void warn(char **words) {
  fputs("ponyc: warning:", stderr);
  for (; *words; words++)
    fprintf(stderr, " %s", *words);
  fputs("\n", stderr);
}

static bool option_matches(const char *value, char **patterns) {
  for (; *patterns; patterns++)
    if (value ? matches(*patterns, value) : strcmp(*patterns, "-") == 0)
      return true;
  return false;
}

static bool any_missing(char **words) {
  char **separator = words;
  while (*separator && strcmp(*separator, "in") != 0)
    separator++;
  if (!*separator)
    fail("ponyc.rules", "`missing` names no folders");
  for (char **file = words; file < separator; file++) {
    char **folder = separator + 1;
    while (*folder && !host_has(join(*folder, "/", *file)))
      folder++;
    if (!*folder)
      return true;
  }
  return false;
}

static char *expand(const char *value, const char *bundle) {
  size_t mark = strlen(BUNDLE_MARK);
  return strncmp(value, BUNDLE_MARK, mark) == 0 ? join(bundle, value + mark, "")
                                                : join(value, "", "");
}

static int split(char *line, char **words) {
  int count = 0;
  for (char *word = strtok(line, " \r\n"); word; word = strtok(NULL, " \r\n")) {
    if (count == MAX_WORDS)
      fail("ponyc.rules", "a statement has too many words");
    words[count++] = word;
  }
  words[count] = NULL;
  return count;
}

// Appends the options of every rule that holds to `added`, which has room for MAX_WORDS.
static void apply_rules(const char *bundle, struct arguments user, struct arguments *added) {
  const char *path = join(bundle, "/libexec/ponyc.rules", "");
  FILE *rules = fopen(path, "rb");
  if (!rules)
    fail(path, strerror(errno));
  char line[MAX_LINE];
  if (!fgets(line, sizeof line, rules) || strcmp(line, RULES_VERSION) != 0)
    fail(path, "not a rules file of this launcher's version");

  bool holds = true;
  while (fgets(line, sizeof line, rules)) {
    char *words[MAX_WORDS + 1];
    int count = split(line, words);
    if (count == 0 || words[0][0] == '#')
      continue;
    if (strcmp(words[0], "rule") == 0) {
      holds = true;
    } else if (strcmp(words[0], "option") == 0 && count >= 3) {
      holds = holds && option_matches(value_of(user, words[1]), words + 2);
    } else if (strcmp(words[0], "missing") == 0) {
      holds = holds && any_missing(words + 1);
    } else if (strcmp(words[0], "add") == 0 && count == 3 && added->count < MAX_WORDS) {
      if (holds && !value_of(user, words[1]) && !value_of(*added, words[1]))
        added->words[added->count++] = join(words[1], "=", expand(words[2], bundle));
    } else if (strcmp(words[0], "replace") == 0 && count == 3) {
      if (holds)
        replace(user, words[1], words[2]);
    } else if (strcmp(words[0], "warn") == 0) {
      if (holds)
        warn(words + 1);
    } else {
      fail(path, join("cannot follow the statement `", words[0], "`"));
    }
  }
  fclose(rules);
}

int main(int argc, char **argv) {
  if (argc < 1)
    fail("launcher", "started without a name");
  const char *bundle = bundle_root();
  struct arguments user = {argv + 1, argc - 1};
  char **command = calloc((size_t)argc + MAX_WORDS + 1, sizeof *command);
  if (!command)
    fail("launcher", strerror(errno));

  command[0] = join(bundle, COMPILER, "");
  struct arguments added = {command + 1, 0};
  apply_rules(bundle, user, &added);
  if (argc > 1 && strcmp(argv[1], "--print-defaults") == 0) {
    for (int i = 0; i < added.count; i++)
      puts(added.words[i]);
    return 0;
  }
  memcpy(added.words + added.count, user.words, (size_t)user.count * sizeof *command);
  return start(command);
}
