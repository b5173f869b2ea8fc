<resources>
<string name="key1">The <b>red</b> dog sees the cat.</string>
<string name="key2">The bird sings.</string>
<string name="key3">The old cat sleeps.</string>
<string name="key4">The dog hears the bird.</string>
<string name="key5">The old cat is in the café.</string>
</resources>
