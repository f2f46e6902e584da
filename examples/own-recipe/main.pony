use "path:result"
use "lib:words"
use "lib:words-stdc++"
use @count_distinct_words[USize](text: Pointer[U8] tag)

actor Main
  new create(env: Env) =>
    let count = @count_distinct_words("to be or not to be".cstring())
    env.out.print(count.string() + " distinct words")
