use "pony_test"

actor Main is TestList
  new create(env: Env) => PonyTest(env, this)
  fun tag tests(test: PonyTest) => test(_TestDaysIn)

class iso _TestDaysIn is UnitTest
  fun name(): String => "days in a month"

  fun apply(h: TestHelper) ? =>
    h.assert_eq[U8](31, Calendar.days_in(1, 2023)?)
    h.assert_eq[U8](28, Calendar.days_in(2, 2023)?)
    h.assert_eq[U8](29, Calendar.days_in(2, 2024)?)
