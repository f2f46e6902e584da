use @ponypack_count[None](probe: U32)

primitive PonypackProbe
  fun hit(probe: U32) =>
    @ponypack_count(probe)

  fun test(when_true: U32, outcome: Bool): Bool =>
    @ponypack_count(if outcome then when_true else when_true + 1 end)
    outcome
