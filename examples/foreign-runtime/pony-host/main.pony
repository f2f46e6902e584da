use "path:../build"
use "lib:guests"
use @run_first[I32](write: Write, context: OutStream)
use @run_second[I32](write: Write, context: OutStream)

type Write is @{(OutStream, Pointer[U8], USize)}

actor Main
  new create(env: Env) =>
    let print = @{(out: OutStream, text: Pointer[U8], size: USize) =>
      out.print(String.from_cpointer(text, size).clone())
    }
    env.out.print("status " + @run_first(print, env.out).string())
    env.out.print("status " + @run_second(print, env.out).string())
