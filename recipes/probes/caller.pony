use @probe[None]()

actor Main
  new create(env: Env) =>
    @probe()
