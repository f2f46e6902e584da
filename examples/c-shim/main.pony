use "cincludedir:include"
use "cdefine:CHECKSUM_MODULUS=65521"
use @checksum[U32](bytes: Pointer[U8] tag, size: USize)

actor Main
  new create(env: Env) =>
    let text = try env.args(1)? else "pony" end
    let sum = @checksum(text.cpointer(), text.size())
    env.out.print(text + ": " + sum.string())
