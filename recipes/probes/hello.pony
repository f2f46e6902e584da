actor Main
  new create(env: Env) =>
    env.out.print("hello from Pony")
